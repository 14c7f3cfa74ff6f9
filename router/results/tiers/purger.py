"""Runs purges, each place at its own pace, so that one which is away holds up no other."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol

from router.results.entry import Entry

Keep = Callable[[Entry], bool]


class Place(Protocol):
    def purge(self, keep: Keep) -> Awaitable[None]: ...


class Purger:
    """A pass under way goes on with the newest rule, and another follows it.

    If it started again instead, frequent invalidations would keep it from ever reaching the end.
    """

    def __init__(self) -> None:
        self.running: dict[Place, asyncio.Task[None]] = {}
        self._due: set[Place] = set()
        self._keep: Keep = lambda _: True

    def start(self, keep: Keep, places: Iterable[Place]) -> None:
        self._keep = keep
        for place in places:
            self._due.add(place)
            if place not in self.running:
                self.running[place] = asyncio.create_task(self._run(place))

    def may_move(self, entry: Entry) -> bool:
        """One that is to go must not move to a tier that has been purged already."""
        return not self.running or self._keep(entry)

    def cancel(self) -> None:
        for task in self.running.values():
            task.cancel()

    async def _run(self, place: Place) -> None:
        try:
            while place in self._due:
                self._due.remove(place)
                await place.purge(lambda entry: self._keep(entry))
        finally:
            del self.running[place]
