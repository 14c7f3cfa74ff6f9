"""The host cache's memory, as the threads that talk to peers see it."""

import time
from collections import deque
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import xxhash

from inference.tally import Tally


def checksum(block: memoryview) -> bytes:
    return xxhash.xxh3_128_digest(block)


class Stock(NamedTuple):
    key: bytes
    idle_seconds: float  # and not a time, since pods' clocks may differ
    uses: int


@dataclass(slots=True)
class _Entry:
    slot: int
    used_at: float
    place: int = 0  # among the blocks that were used at that time
    uses: int = 0
    checksum: bytes | None = None


class HostPool:
    """Which whole block lies in which slot.

    The scheduler's thread calls `hold` once a slot is written and `release` before it is written
    again. It never waits for a reader, so a slot can be reused while it is being sent. What makes
    that safe is `read`'s checksum, which is always that of the true block.
    """

    def __init__(self, memory: memoryview, block_bytes: int, tally: Tally | None = None) -> None:
        self.tally = tally or Tally()
        self._memory = memory.cast("B")
        self._entries: dict[bytes, _Entry] = {}
        self.block_bytes = block_bytes
        self.capacity = len(self._memory) // block_bytes
        self._unsealed: deque[bytes] = deque(maxlen=self.capacity)

    def __contains__(self, key: bytes) -> bool:
        return key in self._entries

    def slot(self, number: int) -> memoryview:
        return self._memory[number * self.block_bytes : (number + 1) * self.block_bytes]

    def hold(self, key: bytes, slot: int) -> None:
        self._entries[key] = _Entry(slot, time.monotonic())
        self._unsealed.append(key)
        self.tally["host_blocks"] = len(self._entries)

    def seal_next(self) -> bool:
        """Works out one new block's checksum ahead of its first pull, if there is one."""
        if self._unsealed:
            self.read(self._unsealed.popleft())
        return bool(self._unsealed)

    def release(self, key: bytes) -> None:
        del self._entries[key]
        self.tally["host_blocks"] = len(self._entries)
        self.tally.add("host_evictions")

    def use(self, prefix: Iterable[bytes]) -> None:
        now = time.monotonic()
        for place, key in enumerate(prefix):
            if entry := self._entries.get(key):
                entry.used_at, entry.place = now, place
                entry.uses += 1

    def restock(self, stocks: Iterable[Stock], unused: Container[bytes]) -> None:
        """Takes on the history that blocks have at a peer, if they have no later one here."""
        now = time.monotonic()
        for place, stock in enumerate(stocks):
            entry = self._entries.get(stock.key)
            if entry and (stock.key in unused or entry.used_at < now - stock.idle_seconds):
                entry.used_at, entry.place = now - stock.idle_seconds, place
                entry.uses = max(entry.uses, stock.uses)

    def inventory(self) -> list[Stock]:
        """The last used first, and a prefix's head before its tail."""
        entries = sorted(self._entries.copy().items(), key=lambda e: (-e[1].used_at, e[1].place))
        now = time.monotonic()
        return [Stock(key, now - entry.used_at, entry.uses) for key, entry in entries]

    def read(self, key: bytes) -> tuple[memoryview, bytes] | None:
        """A view of the block's slot and the block's checksum, unless it has been evicted."""
        entry = self._entries.get(key)
        if entry is None:
            return None
        block = self.slot(entry.slot)
        found = entry.checksum or checksum(block)
        # By identity: the key may have left and come back while the slot was being read.
        if self._entries.get(key) is not entry:
            return None
        entry.checksum = found
        return block, found
