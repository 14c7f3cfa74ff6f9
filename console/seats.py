"""Bounds the calls that hold one of the web server's few threads for long, so pages keep some."""

import contextlib
import threading
from collections.abc import Iterator

from rest_framework.exceptions import Throttled


class Seats:
    def __init__(self, what: str, most: int, most_each: int) -> None:
        self._what, self._most, self._most_each = what, most, most_each
        self._taken: list[str] = []
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def take(self, user_name: str) -> Iterator[None]:
        with self._lock:
            if self._taken.count(user_name) >= self._most_each:
                raise _Full(
                    f"You have {self._most_each} {self._what} under way, which is the most."
                )
            if len(self._taken) >= self._most:
                raise _Full(f"The console has {self._most} {self._what} under way, its most.")
            self._taken.append(user_name)
        try:
            yield
        finally:
            self._taken.remove(user_name)


class _Full(Throttled):
    def __init__(self, reason: str) -> None:
        super().__init__(detail=f"{reason} Try again when one has ended.")
        self.wait = 1


STREAMS = Seats("answers", most=4, most_each=2)
COMPARISONS = Seats("comparisons", most=2, most_each=2)
