"""What can be asked of a pod's log. Each run's entry point imports this, so it stays light."""

from dataclasses import dataclass, field
from enum import StrEnum

MOST_LINES = 5000


class LogRun(StrEnum):
    CURRENT = "current"
    PREVIOUS = "previous"
    FIRST = "first"


@dataclass(frozen=True)
class LogQuery:
    run: LogRun = LogRun.CURRENT
    search: str = ""  # plain text, in any case
    lines: int = 1000


@dataclass(frozen=True)
class LogExcerpt:
    lines: list[str] = field(default_factory=list)  # the last that match, in their order
    complete: bool = True  # no earlier line of the run was left out
    has_restarted: bool = False
