"""Times every feature through each door, and lists them by how far each is from its aim.

It runs a whole install, with the tests' stand-in for the engine, so that the time is Keepwarm's.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.install import running_install
from benchmarks.width import commands, features, idle, service
from benchmarks.width.endpoint import Endpoint
from benchmarks.width.figures import Figure, by_gap, by_group
from benchmarks.width.inputs import SERVICE

_PARTS = ("idle", "commands", "endpoint", "console")
_START_AIM = 10


def measure(options: argparse.Namespace, folder: Path) -> Iterator[Figure]:
    variables, parts = service.variables(folder), options.parts
    with running_install(folder, variables) as install:
        yield Figure.timed("bin/up", "a new home", [install.start_seconds], _START_AIM)
        if "idle" in parts:
            yield idle.measure(install, "no service", options.idle_seconds)
        service.deploy(install)
        if "idle" in parts:
            yield idle.measure(install, "one service", options.idle_seconds)
        key = install.call("POST", f"{SERVICE}/keys/", {"tenant": "web"})["key"]
        if "commands" in parts:
            yield from commands.measure(install, key, folder, options.rounds)
        if "endpoint" in parts:
            yield from Endpoint(install, key, options.rounds).measure(options.only)
        service.set_result_cache(install, {"enabled": True})
        if "console" in parts:
            yield from features.measure(install, 2 * options.rounds + 1)
        if "idle" in parts:
            yield idle.measure(install, "one service, with a result cache", options.idle_seconds)
    with running_install(folder, variables) as install:
        yield Figure.timed("bin/up", "a home with a service", [install.start_seconds], _START_AIM)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench width", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--only", default="", help="a pattern for the endpoint cases' names")
    parser.add_argument("--rounds", type=int, default=3, help="of each large case (default 3)")
    parser.add_argument("--idle-seconds", type=int, default=15, help="(default 15)")
    parser.add_argument("--most", type=int, default=40, help="cases to list (default 40)")
    options = parser.parse_args()
    if min(options.rounds, options.idle_seconds) < 1:
        parser.error("it takes a round and an idle second")
    figures: list[Figure] = []
    try:
        with tempfile.TemporaryDirectory() as folder:
            for figure in measure(options, Path(folder)):
                figures.append(figure)
    finally:  # a case that fails late does not cost the others
        print(*by_gap(figures, options.most), "", *by_group(figures), sep="\n")


if __name__ == "__main__":
    main()
