"""Simulates Keepwarm's scheduler beside four published rules, on public traces.

Each router's highest rate is the one at which 90% of requests get a first token within a limit.
Times are then taken for all at one rate: 90% of the highest of the best rule without peer pull.
The search is slow with many pods, so it is made for the first number of --pods alone. The others
are timed at the same rate for each pod.
"""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.simulator.eviction import POLICIES
from benchmarks.simulator.hardware import HARDWARE, Hardware
from benchmarks.simulator.replay import check_against
from benchmarks.simulator.rules import RULES
from benchmarks.simulator.run import OURS, Setup, ceiling, highest_rate, simulate
from benchmarks.simulator.traces import TRACES, Trace
from benchmarks.ttft.results import Results

COMMON_LOAD = 0.9
_FIRST_GUESS = 0.7  # of the ceiling


def compare(
    trace: Trace, pods: int, hardware: Hardware, eviction: str, pod_rate: float | None
) -> float | None:
    """Prints one table, and gives the rate for each pod at which its times were taken."""
    arrivals = partial(trace.arrivals, pods, block_tokens=hardware.block_tokens)
    setups = [
        Setup(name, pull, pods, hardware, eviction if name == OURS else "lru")
        for name in (*RULES, OURS)
        for pull in (False, True)
    ]

    highest: dict[Setup, float] = {}
    if pod_rate is None:
        most = ceiling(pods, hardware, arrivals(pods))
        for setup in setups:
            guess = max(highest.values(), default=0) or most * _FIRST_GUESS
            highest[setup] = highest_rate(setup, arrivals, guess)
        best = max(highest[setup] for setup in setups if setup.router != OURS and not setup.pull)
        if not best:
            print("No rule meets the limit at any rate. Give one with --rate.")
            return None
        pod_rate = COMMON_LOAD * best / pods
    common = arrivals(pod_rate * pods)
    print(
        f"Times are at {pod_rate * pods:.3g} requests a second. With unlimited caches, and loads "
        f"and steps free, the pods would be fully busy at {ceiling(pods, hardware, common):.3g}.\n"
    )
    print("| Router | Peer pull | Mean, s | p90 | p99 | Between tokens, ms | Hits | Highest rate |")
    print("|---" * 8 + "|")
    for setup in setups:
        got = simulate(setup, common)
        cells = [setup.router, "yes" if setup.pull else "no"]
        cells += [f"{seconds:.2f}" for seconds in (got.mean, got.p90, got.p99)]
        cells += [f"{got.between_tokens * 1000:.0f}", f"{got.hit_rate:.1%}"]
        print(
            "|", " | ".join([*cells, f"{highest[setup]:.3g}" if highest else ""]), "|", flush=True
        )
    return pod_rate


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench simulator", description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "traces",
        type=Path,
        nargs="?",
        help="the folder of conversation-30min.jsonl.gz and agent-sessions/",
    )
    source.add_argument(
        "--against", type=Path, metavar="FOLDER", help="replay the results of bin/bench ttft"
    )
    parser.add_argument("--trace", choices=TRACES, nargs="+", default=list(TRACES))
    parser.add_argument("--pods", type=int, nargs="+", default=[8, 64], help="(default 8 64)")
    parser.add_argument("--hardware", choices=HARDWARE, default="h100")
    parser.add_argument("--eviction", choices=POLICIES, default="lru", help="on Keepwarm's pods")
    parser.add_argument("--half", choices=("tune", "report"), default="report")
    parser.add_argument("--rate", type=float, help="for each pod, a second; skips the search")
    options = parser.parse_args()
    if options.against:
        try:
            check_against(Results(options.against))
        except (OSError, ValueError) as error:
            parser.error(f"cannot replay {options.against}: {error}")
        return
    if min(options.pods) < 1 or (options.rate is not None and options.rate <= 0):
        parser.error("--pods and --rate must be above 0")
    try:
        traces = [TRACES[name](options.traces, options.half) for name in options.trace]
    except (OSError, ValueError) as error:
        parser.error(f"cannot read the traces: {error}")
    hardware = HARDWARE[options.hardware]
    print(f"These figures are simulated. Costs: {hardware.source}.")
    print(f"The limit is {hardware.limit_seconds:g} s. Each trace's '{options.half}' half is used.")
    for trace in traces:
        pod_rate = options.rate
        for pods in options.pods:
            print(f"\n{pods} pods, on {trace.credit}.", flush=True)
            pod_rate = compare(trace, pods, hardware, options.eviction, pod_rate)


if __name__ == "__main__":
    main()
