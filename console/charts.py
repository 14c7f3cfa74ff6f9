"""What static/keepwarm/chart.js draws."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Literal

from deployments.history.misses import Curve
from deployments.history.timeline import Point, Timeline

Chart = dict[str, Any]
Unit = Literal["count", "number", "seconds", "bytes"]
_FEWEST_STEPS = 12

# A chart's kind and unit, and for each series its label, its colour and where a point has it.
_OVER_TIME: dict[str, tuple[str, Unit, list[tuple[str, str, str]]]] = {
    "tokens": (
        "bars",
        "count",
        [
            ("Device", "device", "counts.tokens.device"),
            ("Host", "host", "counts.tokens.host"),
            ("Peer", "peer", "counts.tokens.peer"),
            ("Computed", "computed", "counts.tokens.computed"),
        ],
    ),
    "first_token": (
        "lines",
        "seconds",
        [
            ("Hit, median", "device", "counts.first_token_hit.p50"),
            ("Hit, p95", "device", "counts.first_token_hit.p95"),
            ("Miss, median", "computed", "counts.first_token_miss.p50"),
            ("Miss, p95", "computed", "counts.first_token_miss.p95"),
        ],
    ),
    "between_tokens": (
        "lines",
        "seconds",
        [
            ("Mean", "shared", "counts.between_tokens.mean"),
            ("p95", "shared", "counts.between_tokens.p95"),
        ],
    ),
    "requests": (
        "bars",
        "count",
        [
            ("Served", "shared", "counts.traffic.others"),
            ("Refused", "host", "counts.traffic.refused"),
            ("Errors", "errors", "counts.traffic.errors"),
        ],
    ),
    "queue": (
        "bars",
        "number",
        [("In routers", "shared", "waiting_in_routers"), ("In pods", "pods", "waiting_in_pods")],
    ),
    "evictions": (
        "bars",
        "count",
        [
            ("Device", "device", "counts.movement.device_evicted"),
            ("Host", "host", "counts.movement.host_evicted"),
        ],
    ),
    "peers": ("bars", "bytes", [("Pulled", "peer", "counts.movement.received_bytes")]),
    "lookups": (
        "bars",
        "count",
        [
            (outcome.capitalize(), outcome, f"counts.lookups.{outcome}")
            for outcome in ("memory", "redis", "disk", "shared", "missed")
        ],
    ),
}


def over_time(timeline: Timeline) -> dict[str, Chart]:
    points = _since_the_first(timeline)
    times = {"x": [point.start for point in points], "step": timeline.window.range.step}
    return {
        name: times | {"kind": kind, "unit": unit, "series": [_series(points, *s) for s in series]}
        for name, (kind, unit, series) in _OVER_TIME.items()
    }


def of_curve(curve: Curve) -> Chart:
    rates = [round(point.hit_rate, 4) for point in curve.points]
    return {
        "kind": "curve",
        "unit": "share",
        "x": [point.bytes for point in curve.points],
        "series": [{"label": "Hit rate", "colour": "device", "values": rates}],
        "present": [curve.present.bytes, curve.present.hit_rate],
    }


def _since_the_first(timeline: Timeline) -> Sequence[Point]:
    """A new service's chart begins with its traffic, and not with the time before it existed."""
    if timeline.total.weight < timeline.lifetime.weight:
        return timeline.points
    first = next((n for n, point in enumerate(timeline.points) if point.counts.weight), 0)
    return timeline.points[min(first, len(timeline.points) - _FEWEST_STEPS) :]


def _series(points: Sequence[Point], label: str, colour: str, path: str) -> dict[str, Any]:
    values = [value and round(value, 4) for value in map(attrgetter(path), points)]
    return {"label": label, "colour": colour, "dashed": path.endswith("p95"), "values": values}
