"""What can be asked of a pod's log. Each run's entry point imports this, so it stays light."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice

MOST_LINES = 5000
# Begins a run's last line, if its region knows a cause that the program could not tell.
ENDED_FROM_OUTSIDE = "──── ended: "
KILLED = "It was killed, by someone or by the system for lack of memory."

_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_LONGEST_LINE = 4000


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


def readable(output: bytes) -> str:
    return _TERMINAL_CODES.sub("", output.decode(errors="replace"))


def excerpt(text: str, query: LogQuery, is_cut: bool, has_restarted: bool) -> LogExcerpt:
    """`is_cut` says that the run began before the text does."""
    wanted = query.search.lower()
    matching = (line for line in reversed(text.splitlines()) if line and wanted in line.lower())
    found = list(islice(matching, query.lines + 1))
    return LogExcerpt(
        lines=[_shortened(line) for line in reversed(found[: query.lines])],
        complete=not is_cut and len(found) <= query.lines,
        has_restarted=has_restarted,
    )


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"
