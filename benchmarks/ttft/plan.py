"""Which runs are still to do, and in what order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.ttft.opponent import CACHE_AWARE, KV_AWARE, ROUND_ROBIN, STOCK
from benchmarks.ttft.results import Form, Results
from benchmarks.ttft.workloads import RESTART, WORKLOADS

KEEPWARM = "keepwarm"
# The better of the two in a trial: --quick --sides kv_aware cache_aware
OPPONENT = CACHE_AWARE
# It runs once, on one workload.
FOR_SCALE, _SCALE_WORKLOAD = (ROUND_ROBIN,), "documents"
SIDES = (CACHE_AWARE, KV_AWARE, STOCK, KEEPWARM, *FOR_SCALE)

FULL = Form(repeats=3, seconds=150, restart_seconds=150, capacity_seconds=90)
QUICK = Form(repeats=1, seconds=45, restart_seconds=150, capacity_seconds=30)


@dataclass(frozen=True)
class Turn:
    """One start of a side, and what it does until it is stopped."""

    side: str
    repeat: int
    workloads: Sequence[str]
    capacities: Sequence[str] = ()  # measured first


def paced_by(workload: str) -> str:
    """The restart's traffic is that of the documents, at the same rate."""
    return "documents" if workload == RESTART else workload


def turns(
    results: Results, form: Form, sides: Sequence[str], workloads: Sequence[str]
) -> list[Turn]:
    ordered = [workload for workload in WORKLOADS if workload in workloads]
    due = []
    for side, repeat in _alternated(form.repeats, [side for side in SIDES if side in sides]):
        own = [each for each in ordered if side not in FOR_SCALE or each == _SCALE_WORKLOAD]
        if missing := [each for each in own if not results.has_run(side, each, repeat)]:
            due.append(Turn(side, repeat, missing))
    needed = dict.fromkeys(paced_by(workload) for turn in due for workload in turn.workloads)
    if unknown := [workload for workload in needed if not results.capacity(workload)]:
        first = due.pop(0) if due[0].side == OPPONENT else Turn(OPPONENT, 1, [])
        due.insert(0, Turn(OPPONENT, first.repeat, first.workloads, unknown))
    return due


def _alternated(repeats: int, sides: Sequence[str]) -> Iterator[tuple[str, int]]:
    for repeat in range(1, repeats + 1):
        yield from ((side, repeat) for side in sides if side not in FOR_SCALE)
    yield from ((side, 1) for side in sides if side in FOR_SCALE)
