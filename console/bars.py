"""Stacked bars. They are drawn as SVG, since the content policy allows no inline style."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Segment:
    name: str
    amount: int
    start: float  # percent of the bar
    width: float


def stack(parts: Mapping[str, int]) -> list[Segment]:
    total, start, segments = sum(parts.values()) or 1, 0.0, []
    for name, amount in parts.items():
        segments.append(Segment(name, amount, start, 100 * amount / total))
        start += segments[-1].width
    return segments


def side_by_side(parts: Mapping[str, int]) -> list[Segment]:
    """A bar for each part. The largest is full."""
    largest = max(parts.values()) or 1
    return [Segment(name, amount, 0, 100 * amount / largest) for name, amount in parts.items()]
