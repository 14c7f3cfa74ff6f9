"""Starts sides, gives them the same workloads by turns, stores each result and stops them."""

import asyncio
import contextlib
import itertools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.ttft import workloads
from benchmarks.ttft.keepwarm import Keepwarm
from benchmarks.ttft.load import Load
from benchmarks.ttft.opponent import Opponent
from benchmarks.ttft.plan import KEEPWARM, OPPONENT, Round, paced_by
from benchmarks.ttft.programs import BenchmarkError
from benchmarks.ttft.results import Capacity, Form, Reply, Restart, Results, Run
from benchmarks.ttft.setting import LOAD, PODS

Side = Keepwarm | Opponent

# A shared host's speed drifts by a tenth within minutes, which at this load can double a wait.
TURN_SECONDS = 20
RESTART_AFTER_SECONDS = 10
_SATURATING_CALLERS = 4 * PODS
_CAPACITY_SEED = 0  # repeats are seeded with their numbers, from 1


def find_capacities(unknown: Sequence[str], form: Form, results: Results) -> None:
    with contextlib.ExitStack() as stack:
        side = _start(stack, OPPONENT)
        for workload in unknown:
            print(f"  {workload}: finding what it sustains", flush=True)
            capacity = asyncio.run(_saturate(side, workload, form.capacity_seconds))
            results.save_capacity(workload, capacity)


def play(due: Round, form: Form, results: Results) -> None:
    with contextlib.ExitStack() as stack:
        order = due.sides if due.repeat % 2 else due.sides[::-1]
        sides = {name: _start(stack, name) for name in order}
        for workload in due.workloads:
            sustained = results.capacity(paced_by(workload))
            assert sustained
            rate = LOAD * sustained.requests / sustained.seconds
            seconds = form.restart_seconds if workload == workloads.RESTART else form.seconds
            print(f"  {workload}, repeat {due.repeat}: {rate:.2f} requests/s", flush=True)
            runs = [
                Run(side=name, workload=workload, repeat=due.repeat, rate=rate, seconds=seconds)
                for name in sides
            ]
            asyncio.run(_take_turns(runs, sides))
            for side in sides.values():
                side.check()
            for run in runs:
                results.save_run(run)


def _start(stack: contextlib.ExitStack, name: str) -> Side:
    print(f"Starting {name}…", flush=True)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ttft-")))
    side = Keepwarm(stack, folder) if name == KEEPWARM else Opponent(stack, folder, name)
    side.check()
    return side


async def _warmed_up(side: Side, workload: str, seed: int) -> workloads.Traffic:
    traffic = workloads.traffic(workload, seed)
    _require_answers(await Load(side.endpoint).closed_loop(traffic.warm_up, 2 * PODS))
    return traffic


async def _saturate(side: Side, workload: str, seconds: int) -> Capacity:
    traffic = await _warmed_up(side, workload, _CAPACITY_SEED)
    load = Load(side.endpoint)
    # Whole bursts only, or a document would be computed for too few questions.
    groups = zip(*[traffic.requests] * traffic.together, strict=True)
    in_time = itertools.chain.from_iterable(
        itertools.takewhile(lambda _: load.now() < seconds, groups)
    )
    replies = await load.closed_loop(in_time, max(_SATURATING_CALLERS, PODS * traffic.together))
    _require_answers(replies)
    return Capacity(len(replies), load.now())


async def _take_turns(runs: list[Run], sides: Mapping[str, Side]) -> None:
    """A turn ends with its last answer, and the other sides are idle meanwhile."""
    like = runs[0]
    for side in sides.values():
        traffic = await _warmed_up(side, like.workload, like.repeat)
    times = workloads.arrivals(
        like.workload, like.repeat, like.rate, like.seconds, traffic.together
    )
    # A restart would go on without its traffic between two turns.
    length = like.seconds if like.workload == workloads.RESTART else TURN_SECONDS
    for number, (start, due) in enumerate(workloads.turns(times, length, traffic.together)):
        requests = list(itertools.islice(traffic.requests, len(due)))
        for run in runs[::-1] if number % 2 else runs:
            side = sides[run.side]
            load = Load(side.endpoint)
            sending = asyncio.create_task(load.open_loop(requests, due))
            if run.workload == workloads.RESTART:
                await asyncio.sleep(RESTART_AFTER_SECONDS)
                began = load.now()
                cores = await asyncio.to_thread(side.restart)
                run.restart = Restart(began, load.now(), cores)
            for reply in await sending:
                reply.due += start
                run.replies.append(reply)


def _require_answers(replies: list[Reply]) -> None:
    if failed := [reply.error for reply in replies if reply.error]:
        raise BenchmarkError(f"{len(failed)} requests failed before the run began. {failed[0]}")
