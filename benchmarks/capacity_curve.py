"""Prints the hit rates that the router predicts for other capacities, beside simulated ones."""

import argparse
import itertools
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from benchmarks.eviction import hit_rate
from benchmarks.simulator.eviction import Lru
from benchmarks.simulator.hardware import HARDWARE
from benchmarks.simulator.run import OURS, Setup, ceiling, play
from benchmarks.simulator.traces import TRACE_BLOCK_TOKENS, TRACES, Arrival
from router.insight.capacity import ALL_IDS, MOST_MARKS, CapacityCurve
from router.insight.config import CAPACITY_BOUNDS

CAPACITIES = tuple(2**power for power in range(19, 26))
PODS = 8
_LOAD = 0.4  # of the ceiling
_SALTS = 5
# A replica that has run for long follows at least one block for so many tokens.
_COARSEST_TOKENS = CAPACITY_BOUNDS[-1] * 16 // (MOST_MARKS * 9)


def predicted(
    arrivals: Sequence[Arrival], followed_share: float = 1, salt: int = 0
) -> dict[int, float]:
    """By capacity in tokens. Another salt makes another sample, as it does for a tenant."""
    curve, total = CapacityCurve(lambda: 0), 0
    curve.thin(int(ALL_IDS * followed_share))
    for arrival in arrivals:
        ids = [xxhash.xxh3_64_intdigest(block, salt) for block in arrival.blocks]
        curve.use(np.array(ids, dtype=np.uint64), TRACE_BLOCK_TOKENS, 0)
        list(curve.make_room(TRACE_BLOCK_TOKENS))
        total += len(ids) * TRACE_BLOCK_TOKENS
        curve.tally.settle(total)
    tokens = sum(arrival.tokens for arrival in arrivals)
    hits = itertools.accumulate(curve.tally.counts)
    return {bound: hit / tokens for bound, hit in zip(CAPACITY_BOUNDS, hits, strict=False)}


def _in_pods(arrivals: Sequence[Arrival], capacity: int) -> str:
    hardware = msgspec.structs.replace(HARDWARE["h100"], host_tokens=capacity // PODS)
    if hardware.host_tokens < hardware.device_tokens:
        return ""
    jobs = play(Setup(OURS, True, PODS, hardware), arrivals)
    return f"{sum(job.cached for job in jobs) / sum(job.arrival.tokens for job in jobs):.3f}"


def _rows(arrivals: Sequence[Arrival]) -> dict[str, list[str]]:
    fresh = predicted(arrivals)
    share = TRACE_BLOCK_TOKENS / _COARSEST_TOKENS
    coarse = [predicted(arrivals, share, salt) for salt in range(_SALTS)]
    spreads = ([each[capacity] for each in coarse] for capacity in CAPACITIES)
    caches = (Lru(capacity // TRACE_BLOCK_TOKENS) for capacity in CAPACITIES)
    return {
        "Predicted": [f"{fresh[capacity]:.3f}" for capacity in CAPACITIES],
        f"Predicted, coarsest sample, {_SALTS} salts": [
            f"{min(spread):.3f}-{max(spread):.3f}" for spread in spreads
        ],
        "Simulated, one cache": [f"{hit_rate(cache, arrivals):.3f}" for cache in caches],
        f"Simulated, {PODS} pods": [_in_pods(arrivals, capacity) for capacity in CAPACITIES],
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench capacity_curve", description=__doc__)
    parser.add_argument(
        "traces", type=Path, help="the folder of conversation-30min.jsonl.gz and agent-sessions/"
    )
    folder = parser.parse_args().traces
    try:
        traces = {name: kind(folder, "report") for name, kind in TRACES.items()}
    except OSError as error:
        parser.error(f"cannot read the traces: {error}")
    print(f"On {' and '.join(trace.credit for trace in traces.values())}.\n")
    print("| Trace | Tokens |", " | ".join(f"{size / 2**20:g} Mi" for size in CAPACITIES), "|")
    print("|---" * (2 + len(CAPACITIES)) + "|")
    for name, trace in traces.items():
        most = ceiling(PODS, HARDWARE["h100"], trace.arrivals(PODS, 1, TRACE_BLOCK_TOKENS))
        for label, cells in _rows(trace.arrivals(PODS, most * _LOAD, TRACE_BLOCK_TOKENS)).items():
            print(f"| {name.capitalize()} | {label} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
