"""What a simulated tier keeps."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Protocol


class Eviction(Protocol):
    def use(self, blocks: Sequence[bytes]) -> tuple[list[bytes], list[bytes]]:
        """Takes a prompt's leading blocks, and says which blocks came in and which went out."""


class Lru:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._held: OrderedDict[bytes, None] = OrderedDict()

    def use(self, blocks: Sequence[bytes]) -> tuple[list[bytes], list[bytes]]:
        held, added = self._held, []
        for block in reversed(blocks[: self._capacity]):  # so that a prefix loses its tail first
            if block in held:
                held.move_to_end(block)
            else:
                held[block] = None
                added.append(block)
        return added, [held.popitem(last=False)[0] for _ in range(len(held) - self._capacity)]
