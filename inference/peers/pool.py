"""The host cache's memory, as the threads that talk to peers see it."""

from dataclasses import dataclass

import xxhash


def checksum(block: memoryview) -> bytes:
    return xxhash.xxh3_128_digest(block)


@dataclass(slots=True)
class _Entry:
    slot: int
    checksum: bytes | None = None


class HostPool:
    """Which whole block lies in which slot.

    The scheduler's thread calls `hold` once a slot is written and `release` before it is written
    again. It never waits for a reader, so a slot can be reused while it is being sent. What makes
    that safe is `read`'s checksum, which is always that of the true block.
    """

    def __init__(self, memory: memoryview, block_bytes: int) -> None:
        self._memory = memory.cast("B")
        self._entries: dict[bytes, _Entry] = {}
        self.block_bytes = block_bytes

    def __contains__(self, key: bytes) -> bool:
        return key in self._entries

    def slot(self, number: int) -> memoryview:
        return self._memory[number * self.block_bytes : (number + 1) * self.block_bytes]

    def hold(self, key: bytes, slot: int) -> None:
        self._entries[key] = _Entry(slot)

    def release(self, key: bytes) -> None:
        del self._entries[key]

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
