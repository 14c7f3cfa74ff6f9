"""The writes that wait for a tier: one for each key, and bounded in bytes."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from router.results.entry import Entry
from router.results.tiers.record import footprint, version
from router.results.tiers.waiting import in_slices

BACKLOG_BYTES = 16 * 2**20


class Write(NamedTuple):
    entry: Entry
    replace: bool  # otherwise it gives way to a greater version


class Backlog:
    def __init__(self) -> None:
        self.filled = asyncio.Event()
        self._writes: OrderedDict[bytes, Write] = OrderedDict()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._writes)

    def add(self, entry: Entry, replace: bool) -> None:
        size = footprint(entry)
        if waiting := self._writes.get(entry.key):
            if not replace and version(waiting.entry) > version(entry):
                return
            replace |= self._pop(entry.key).replace
        elif not replace and self._writes and self._bytes + size > BACKLOG_BYTES:
            return  # hit counts do not push out new answers
        while self._writes and self._bytes + size > BACKLOG_BYTES:
            self._pop(next(iter(self._writes)))
        self._writes[entry.key] = Write(entry, replace)
        self._bytes += size
        self.filled.set()

    def take(self, most_bytes: int) -> list[Write]:
        """The oldest, and at least one if there is any."""
        batch, left = [], self._bytes - most_bytes
        while self._writes and self._bytes >= left:
            batch.append(self._pop(next(iter(self._writes))))
        if not self._writes:
            self.filled.clear()
        return batch

    def clear(self) -> None:
        self.take(self._bytes)

    async def purge(self, keep: Callable[[Entry], bool]) -> None:
        async for key in in_slices(list(self._writes)):
            if (write := self._writes.get(key)) and not keep(write.entry):
                self._pop(key)

    def _pop(self, key: bytes) -> Write:
        write = self._writes.pop(key)
        self._bytes -= footprint(write.entry)
        return write
