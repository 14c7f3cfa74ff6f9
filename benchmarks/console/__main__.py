"""Times every page, API read and main write of the console, alone and beside open tabs.

The web server is the one that `keepwarm up` starts, on SQLite. The services are rows only: no
worker runs, and a call that asks a router or a pod finds it down. The tabs are simulated clients,
but the status is watched in a real browser.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.console import report, writes
from benchmarks.console.calls import Caller
from benchmarks.console.site import Site, running_site
from benchmarks.console.tabs import open_tabs
from benchmarks.tiers import running_redis

_FEW_SERVICES, _MOST_ADDRESSES = 10, 7  # the latter of one route: the wizard's steps


def _caller(site: Site, only: str) -> Caller:
    routes = [route for route in site.access.reads if only in route]
    return Caller(site, routes, (writes.by_api, writes.by_page) if only in ("", "write") else ())


def measure(options: argparse.Namespace, folder: Path, broker: str) -> None:
    with running_site(folder / str(_FEW_SERVICES), _FEW_SERVICES, broker) as site:
        small = _caller(site, options.only).measure(_MOST_ADDRESSES)
    with running_site(folder / str(options.services), options.services, broker) as site:
        caller = _caller(site, options.only)
        alone = caller.measure(options.rounds)
        with open_tabs(site, options.tabs) as polls:
            started = time.perf_counter()
            beside = caller.measure(options.rounds)
            rate = len(polls) / (time.perf_counter() - started)
            print(*report.by_route(small, alone, beside), "", sep="\n")
            print(*report.by_kind(alone, beside), "", sep="\n", flush=True)
            if options.changes:
                from benchmarks.console.screen import status_delays  # needs Playwright

                delays = status_delays(site, options.changes)

    if polls:
        p95 = report.p95(polls) * 1000
        print(f"{options.tabs} simulated tabs polled {rate:.0f} times a second: p95 {p95:.0f} ms.")
    if options.changes:
        print(
            f"A new status was on screen beside them after {statistics.median(delays):.2f} s "
            f"(median of {len(delays)}), and {max(delays):.2f} s at most. The aim is 2 s."
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--services", type=int, default=1000)
    parser.add_argument("--tabs", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=20, help="calls to each route")
    parser.add_argument("--changes", type=int, default=8, help="of status, watched in a browser")
    parser.add_argument("--only", default="", help="a part of the routes' names, or 'write'")
    parser.add_argument("--folder", type=Path, help="keeps the seeded databases for the next run")
    options = parser.parse_args()
    if options.services < max(_FEW_SERVICES, options.tabs) or options.rounds < 1:
        parser.error(f"it takes a round, and {_FEW_SERVICES} services or one for each tab")
    with tempfile.TemporaryDirectory() as scratch, running_redis() as broker:
        measure(options, (options.folder or Path(scratch)).absolute(), broker)


if __name__ == "__main__":
    main()
