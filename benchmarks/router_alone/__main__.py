"""Measures Keepwarm's router beside vllm-router, each on one core, before a static back end.

Needs wrk, redis-server (or KEEPWARM_REDIS_SERVER) and two cores. The sides take turns, and each
figure is the median of the repeats, with their range. Figures per CPU second count only the time
that the router itself ran, so they hold even where wrk and the back end cannot keep it busy.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import msgspec

from benchmarks.pods import SMALL_MODEL, model_folder
from benchmarks.router_alone.backend import EVENTS_SENT_PATH
from benchmarks.router_alone.opponent import install_opponent
from benchmarks.router_alone.sides import CHAT_PATH, Side, Stage
from benchmarks.router_alone.workload import SIZES_KB, Chat, chat

CONNECTIONS = 32
STREAMS = 128
LATENCY_KB = 16
POLICIES = ("cache_aware", "kv_aware")


class Run(msgspec.Struct):
    requests: int
    seconds: float
    median_ms: float
    errors: int
    cpu_seconds: float = 0


class Load:
    def __init__(self, stage: Stage, folder: Path) -> None:
        self._stage = stage
        self._body = folder / "body"

    def run(self, side: Side, sent: Chat, connections: int, seconds: int) -> Run:
        self._body.write_text(sent.body)
        first_number = time.time_ns() // 1000 % 10**11
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s"]
        command += ["-s", str(Path(__file__).with_name("load.lua")), side.url + CHAT_PATH]
        command += ["--", str(self._body), str(first_number), self._stage.key]
        before = sum(side.process.cpu_times()[:2])
        output = subprocess.run(command, check=True, capture_output=True).stdout
        run = msgspec.json.decode(output.splitlines()[-1], type=Run)
        run.cpu_seconds = sum(side.process.cpu_times()[:2]) - before
        if run.errors or not run.requests:
            raise SystemExit(f"{side.name} failed {run.errors} of {run.requests} requests.")
        time.sleep(0.2)  # the requests that wrk left behind must not cost the next side
        if side.routes_by_cache and not side.routes_by_cache(sent):
            raise SystemExit(f"{side.name} has stopped routing by cache.")
        return run

    def events_sent(self) -> int:
        return int(self._stage.http.get(self._stage.pod_urls[0] + EVENTS_SENT_PATH).text)


def measure(folder: Path, environment: Path, seconds: int, repeats: int) -> None:
    model = Path(model_folder(SMALL_MODEL))
    chats = {size: chat(model, size) for size in SIZES_KB}
    streamed = chat(model, SIZES_KB[0], stream=True)
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with Stage(folder, model, list(chats.values())) as stage:
        backend = stage.backend()
        sides = [stage.keepwarm(), *(stage.opponent(environment, policy) for policy in POLICIES)]
        load = Load(stage, folder)
        for _ in range(repeats):
            for size, sent in chats.items():
                for side in sides:
                    run = load.run(side, sent, CONNECTIONS, seconds)
                    for unit, spent in (("second", run.seconds), ("CPU second", run.cpu_seconds)):
                        row = figures[f"{size} KB, requests a {unit}"]
                        row[side.name].append(run.requests / spent)
            for side in sides:
                before = load.events_sent()
                run = load.run(side, streamed, STREAMS, max(2, seconds))
                rate = (load.events_sent() - before) / run.cpu_seconds
                figures["Streamed chunks a CPU second"][side.name].append(rate)
            direct = load.run(backend, chats[LATENCY_KB], 1, seconds).median_ms
            for side in sides:
                added = load.run(side, chats[LATENCY_KB], 1, seconds).median_ms - direct
                figures[f"{LATENCY_KB} KB, median added µs"][side.name].append(added * 1000)
    _print_table(figures, [side.name for side in sides])


def _print_table(figures: dict[str, dict[str, list[float]]], names: list[str]) -> None:
    ours, *theirs = names
    print("| |", " | ".join([*names, *(f"{ours} / {name}" for name in theirs)]), "|")
    print("|---" * (len(names) + len(theirs) + 1) + "|")
    for label, row in figures.items():
        median = {name: statistics.median(values) for name, values in row.items()}
        cells = [f"{median[n]:,.0f} ({min(row[n]):,.0f}-{max(row[n]):,.0f})" for n in names]
        cells += [f"{median[ours] / median[name]:.2f}" for name in theirs]
        print("|", " | ".join([label, *cells]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench router_alone", description=__doc__)
    parser.add_argument("--seconds", type=int, default=4, help="of each run (default 4)")
    parser.add_argument("--repeats", type=int, default=3, help="(default 3)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        install_opponent(folder / "opponent")
        measure(folder, folder / "opponent", options.seconds, options.repeats)


if __name__ == "__main__":
    main()
