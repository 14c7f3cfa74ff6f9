"""Seconds from Deploy to Running, beside starting the same pods by hand.

The two alternate. By hand means launching the very pod files that the console wrote, with Redis
already up and no console or router running, until each pod answers its health probe.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import msgspec

from benchmarks.install import running_install
from benchmarks.pods import SMALL_MODEL, model_folder, running
from benchmarks.tiers import running_redis
from inference.config.pod import PodConfig


def by_console(folder: Path, model: str, replicas: int) -> tuple[float, list[PodConfig]]:
    with running_install(folder) as install:
        started = time.perf_counter()
        install.call("POST", "", {"name": "timed", "model": model, "replicas": replicas})
        install.wait_until("timed", lambda service: service["status"] == "Running")
        seconds = time.perf_counter() - started
        return seconds, install.pod_configs("timed")


def by_hand(folder: Path, configs: list[PodConfig]) -> float:
    with running_redis() as redis_url:
        assert configs[0].context_cache
        cache = msgspec.structs.replace(configs[0].context_cache, redis_url=redis_url)
        started = time.perf_counter()
        with running([msgspec.structs.replace(c, context_cache=cache) for c in configs], folder):
            return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL, help="a hub id")
    parser.add_argument("--replicas", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    model_folder(options.model)

    times: dict[str, list[float]] = {"Deploy to Running": [], "By hand": []}
    for _ in range(options.repeats):
        with tempfile.TemporaryDirectory() as folder:
            seconds, configs = by_console(Path(folder), options.model, options.replicas)
            times["Deploy to Running"].append(seconds)
            times["By hand"].append(by_hand(Path(folder), configs))
    print(f"Seconds: median (least to most) of {options.repeats}")
    for name, each in times.items():
        print(f"{name}: {statistics.median(each):.1f} ({min(each):.1f}-{max(each):.1f})")


if __name__ == "__main__":
    main()
