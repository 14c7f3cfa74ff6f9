"""Which runs are still to do, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.ttft.opponent import CACHE_AWARE, KV_AWARE, ROUND_ROBIN, STOCK
from benchmarks.ttft.results import Form, Results
from benchmarks.ttft.workloads import RESTART, WORKLOADS

KEEPWARM = "keepwarm"
# The better of the two in a trial: --quick --sides kv_aware cache_aware
OPPONENT = CACHE_AWARE
# It runs once, alone, on one workload.
FOR_SCALE, _SCALE_WORKLOAD = ROUND_ROBIN, "documents"
SIDES = (CACHE_AWARE, KV_AWARE, STOCK, KEEPWARM, FOR_SCALE)

FULL = Form(repeats=3, seconds=120, restart_seconds=150, capacity_seconds=90)
QUICK = Form(repeats=1, seconds=40, restart_seconds=150, capacity_seconds=30)


@dataclass(frozen=True)
class Round:
    """One start of some sides, and what they do by turns until they are stopped."""

    sides: Sequence[str]
    repeat: int
    workloads: Sequence[str]


def paced_by(workload: str) -> str:
    """The restart's traffic is that of the documents, at the same rate."""
    return "documents" if workload == RESTART else workload


def rounds(
    results: Results, form: Form, sides: Sequence[str], workloads: Sequence[str]
) -> list[Round]:
    """Sides are comparable only if measured together, so all repeat a run that one lacks."""

    def due(together: list[str], repeat: int, wanted: Sequence[str]) -> Round:
        missing = [
            workload
            for workload in WORKLOADS
            if workload in wanted
            and not all(results.has_run(side, workload, repeat) for side in together)
        ]
        return Round(together, repeat, missing)

    compared = [side for side in SIDES if side in sides and side != FOR_SCALE]
    planned = [due(compared, repeat, workloads) for repeat in range(1, form.repeats + 1)]
    if FOR_SCALE in sides and _SCALE_WORKLOAD in workloads:
        planned.append(due([FOR_SCALE], 1, [_SCALE_WORKLOAD]))
    return [each for each in planned if each.workloads]


def unpaced(results: Results, due: Sequence[Round]) -> list[str]:
    """The workloads for which the opponent's capacity has yet to be found."""
    needed = dict.fromkeys(paced_by(workload) for each in due for workload in each.workloads)
    return [workload for workload in needed if not results.capacity(workload)]
