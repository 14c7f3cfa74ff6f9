"""The benchmark's tables, in Markdown."""

import math
from collections.abc import Iterable, Iterator, Mapping

from benchmarks.console.calls import Samples

_DASHBOARD_AIM, _AIM = 0.3, 0.1

Run = Mapping[str, Samples]


def p95(seconds: Iterable[float]) -> float:
    ordered = sorted(seconds)
    return ordered[math.ceil(0.95 * len(ordered)) - 1]


def by_route(small: Run, alone: Run, beside: Run) -> Iterator[str]:
    yield "| Route | Queries, few services | Queries | p95, ms | Beside tabs | Aim | |"
    yield "|---|---|---|---|---|---|---|"
    for route in sorted(alone, key=lambda route: -p95(alone[route].seconds)):
        few, many = _queries(small[route]), _queries(alone[route])
        times = [p95(run[route].seconds) for run in (alone, beside)]
        faults = {
            "missed": times[0] > _aim(route),
            "missed beside tabs": times[0] <= _aim(route) < times[1],
            "queries grow": many > few,
        }
        verdict = ", ".join(fault for fault, found in faults.items() if found)
        yield _row(route, few, many, *map(_ms, (*times, _aim(route))), verdict)


def by_kind(alone: Run, beside: Run) -> Iterator[str]:
    yield "| Kind | Routes | p95 of all, ms | Beside tabs | Routes that miss | Beside tabs |"
    yield "|---|---|---|---|---|---|"
    for kind in sorted(set(map(_kind, alone))):
        routes = [route for route in alone if _kind(route) == kind]
        runs = (alone, beside)
        times = [p95(each for route in routes for each in run[route].seconds) for run in runs]
        misses = [sum(p95(run[route].seconds) > _aim(route) for route in routes) for run in runs]
        yield _row(kind, len(routes), *map(_ms, times), *misses)


def _kind(route: str) -> str:
    if route.endswith(("dashboard", "monitoring")):
        return "Dashboards"
    if route.startswith("write"):
        return "Writes"
    return "API reads" if route.startswith("api-") else "Pages"


def _aim(route: str) -> float:
    return _DASHBOARD_AIM if _kind(route) == "Dashboards" else _AIM


def _queries(samples: Samples) -> int:
    return max(samples.queries.values())


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f}"


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"
