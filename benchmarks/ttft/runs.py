"""Takes one side's turn: starts it, runs its workloads, stores each result and stops it."""

import asyncio
import contextlib
import itertools
import tempfile
from pathlib import Path

from benchmarks.ttft import workloads
from benchmarks.ttft.keepwarm import Keepwarm
from benchmarks.ttft.load import Load
from benchmarks.ttft.opponent import Opponent
from benchmarks.ttft.plan import KEEPWARM, Turn, paced_by
from benchmarks.ttft.programs import BenchmarkError
from benchmarks.ttft.results import Capacity, Form, Reply, Restart, Results, Run
from benchmarks.ttft.setting import LOAD, PODS

Side = Keepwarm | Opponent

RESTART_AFTER_SECONDS = 10
_SATURATING_CALLERS = 4 * PODS
_CAPACITY_SEED = 0  # repeats are seeded with their numbers, from 1


def take(turn: Turn, form: Form, results: Results) -> None:
    print(f"Starting {turn.side}…", flush=True)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ttft-")))
        side = (
            Keepwarm(stack, folder) if turn.side == KEEPWARM else Opponent(stack, folder, turn.side)
        )
        side.check()
        for workload in turn.capacities:
            print(f"  {workload}: finding what it sustains", flush=True)
            capacity = asyncio.run(_saturate(side, workload, form.capacity_seconds))
            results.save_capacity(workload, capacity)
        for workload in turn.workloads:
            sustained = results.capacity(paced_by(workload))
            assert sustained
            run = Run(
                side=turn.side,
                workload=workload,
                repeat=turn.repeat,
                rate=LOAD * sustained.requests / sustained.seconds,
                seconds=form.restart_seconds if workload == workloads.RESTART else form.seconds,
                replies=[],
            )
            print(f"  {workload}, repeat {run.repeat}: {run.rate:.2f} requests/s", flush=True)
            asyncio.run(_fill(run, side))
            side.check()
            results.save_run(run)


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


async def _fill(run: Run, side: Side) -> None:
    traffic = await _warmed_up(side, run.workload, run.repeat)
    times = workloads.arrivals(run.workload, run.repeat, run.rate, run.seconds, traffic.together)
    requests = list(itertools.islice(traffic.requests, len(times)))
    load = Load(side.endpoint)
    sending = asyncio.create_task(load.open_loop(requests, times))
    if run.workload == workloads.RESTART:
        await asyncio.sleep(RESTART_AFTER_SECONDS)
        began = load.now()
        cores = await asyncio.to_thread(side.restart)
        run.restart = Restart(began, load.now(), cores)
    run.replies = await sending


def _require_answers(replies: list[Reply]) -> None:
    if failed := [reply.error for reply in replies if reply.error]:
        raise BenchmarkError(f"{len(failed)} requests failed before the run began. {failed[0]}")
