"""Measures the time to first token of Keepwarm and of vllm-router, each before two real pods.

Both get the same vLLM, two cores, engine flags, device cache and host cache, and the same requests
at 70% of the rate that vllm-router sustains. Both have Keepwarm's step scheduler for CPUs, and only
Keepwarm's pods pull from peers. The sides are up together and take turns of 20 s, so leave the
machine alone.

Each run is stored in the folder as SIDE/WORKLOAD-REPEAT.json, beside report.md and chart.svg. What
the folder already has is not run again: repeat a command to resume it, and delete FOLDER/keepwarm
to measure a change. A new folder begins by finding the rates, which takes four minutes of a quick
run. The full form takes about an hour and a half.
"""

import argparse
import os
import signal
import sys
from pathlib import Path

from benchmarks.ttft import plan, runs
from benchmarks.ttft.chart import chart
from benchmarks.ttft.programs import BenchmarkError
from benchmarks.ttft.report import report
from benchmarks.ttft.results import Results
from benchmarks.ttft.setting import PODS
from benchmarks.ttft.workloads import RESTART, WORKLOADS


def measure(options: argparse.Namespace, results: Results) -> None:
    form = plan.QUICK if options.quick else plan.FULL
    if results.form() not in (None, form):
        raise BenchmarkError(f"{results.folder} has runs of another length. Name another folder.")
    sides = options.sides or [plan.OPPONENT, plan.KEEPWARM, *[plan.FOR_SCALE] * (not options.quick)]
    workloads = options.workloads or [w for w in WORKLOADS if not (options.quick and w == RESTART)]
    if due := plan.rounds(results, form, sides, workloads):
        _prepare_machine()
        results.save_form(form)
    if unknown := plan.unpaced(results, due):
        runs.find_capacities(unknown, form, results)
    for each in due:
        runs.play(each, form, results)


def _prepare_machine() -> None:
    if not os.environ.get("KEEPWARM_ENGINE_PYTHON"):
        raise BenchmarkError("Set KEEPWARM_ENGINE_PYTHON to the Python that has vLLM for CPUs.")
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < PODS:
        raise BenchmarkError(f"Needs {PODS} cores, and has {len(cores)}.")
    # Everything that a side starts inherits these, its router and its new pods too.
    os.sched_setaffinity(0, cores[:PODS])


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="bin/bench ttft",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("folder", type=Path, help="for the results")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="one short run of each workload but the restart: about ten minutes",
    )
    parser.add_argument("--sides", nargs="+", choices=plan.SIDES, help="only these")
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS), help="only these")
    options = parser.parse_args()
    # So that pods are stopped however the benchmark is.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    results = Results(options.folder)
    try:
        measure(options, results)
    except BenchmarkError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command goes on from here.")
    table = report(results.runs())
    (results.folder / "report.md").write_text(table)
    (results.folder / "chart.svg").write_text(chart(results.runs()))
    print(f"\n{table}")


if __name__ == "__main__":
    main()
