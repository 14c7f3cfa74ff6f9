"""The time ranges that can be shown, and the steps in which each is stored."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

from deployments.errors import Refused

MINUTE, HOUR, DAY = 60, 3600, 86400


@dataclass(frozen=True)
class Range:
    name: str
    title: str
    seconds: int
    step: int


# Each step divides the next.
RANGES = (
    Range("15m", "15 minutes", 15 * MINUTE, 15),
    Range("1h", "hour", HOUR, MINUTE),
    Range("6h", "6 hours", 6 * HOUR, 10 * MINUTE),
    Range("24h", "24 hours", DAY, 30 * MINUTE),
    Range("7d", "7 days", 7 * DAY, 4 * HOUR),
    Range("30d", "30 days", 30 * DAY, DAY),
)
DEFAULT_RANGE = "1h"


def now() -> int:
    return int(time.time())


@dataclass(frozen=True)
class Window:
    """A range in whole steps, of which the last is still under way."""

    range: Range
    until: int

    @classmethod
    def named(cls, name: str | None) -> Window:
        for each in RANGES:
            if each.name == (DEFAULT_RANGE if name is None else name):
                return cls(each, now())
        raise Refused.field("range", f"Choose one of {', '.join(each.name for each in RANGES)}.")

    @property
    def starts(self) -> list[int]:
        step = self.range.step
        end = (self.until // step + 1) * step
        return list(range(end - self.range.seconds, end, step))

    @property
    def since(self) -> int:
        return self.starts[0]

    @property
    def began(self) -> datetime:
        return datetime.fromtimestamp(self.since, UTC)
