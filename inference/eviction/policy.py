"""Evicts the end of the prefix that is expected to earn the fewest hits for the room it takes."""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence

from inference.eviction.history import History

_REMEMBERED_CAPACITIES = 16
_REFIT_REQUESTS = 16
_ENDS_RANKED_A_REQUEST = 64
# A claim that no `visit` or `adopt` has ended by then is dropped.
_CLAIM_REQUESTS = 1024

_Entry = tuple[tuple[float, int], bytes]


class ConversationPolicy:
    """Held blocks form a tree of prefixes, and only its ends can be evicted."""

    def __init__(self, capacity: int, block_tokens: int) -> None:
        self._history = History(capacity * _REMEMBERED_CAPACITIES, block_tokens)
        self._parents: dict[bytes, bytes | None] = {}  # of every held block, where it is known
        self._children: dict[bytes, int] = {}  # how many are held
        self._claims: dict[bytes, int] = {}
        self._ends: dict[bytes, _Entry] = {}
        self._queue: list[_Entry] = []  # a heap, whose entries count only while in `_ends`

    def __contains__(self, block: bytes) -> bool:
        return block in self._parents

    def __len__(self) -> int:
        return len(self._parents)

    def add(self, block: bytes, parent: bytes | None) -> None:
        """Holds a block, claimed by the request that brought it."""
        self._link(block, parent)
        self.claim([block])

    def remove(self, block: bytes) -> None:
        parent = self._parents.pop(block)
        self._ends.pop(block, None)
        self._claims.pop(block, None)
        if parent is not None:
            if siblings := self._children.pop(parent) - 1:
                self._children[parent] = siblings
            else:
                self._rank(parent)

    def claim(self, blocks: Iterable[bytes]) -> None:
        """A running request uses these, so they go last until it ends."""
        for block in blocks:
            if block in self._parents:
                self._claims[block] = self._history.now
                self._rank(block)

    def visit(self, blocks: Sequence[bytes]) -> None:
        """A request has ended. These are all its blocks, held or not, head first."""
        self._history.visit(blocks)
        for parent, block in zip((None, *blocks), blocks, strict=False):
            if self._parents.get(block, parent) != parent:
                self._link(block, parent)
        self._release(blocks)
        # Ranking every end costs time, so the more there are, the less often it is done.
        pause = max(_REFIT_REQUESTS, len(self._ends) // _ENDS_RANKED_A_REQUEST)
        if self._history.now - self._history.refitted >= pause:
            self._refit()

    def adopt(self, blocks: Sequence[bytes]) -> None:
        """Another pod has handed over these blocks, of any number of prefixes, hottest first."""
        held = [block for block in blocks if block in self._parents]
        self._history.adopt(held)
        self._release(held)

    def evict(self, count: int, pinned: Callable[[bytes], bool]) -> list[bytes] | None:
        """Removes exactly `count` blocks, or none if pinned blocks and their heads leave fewer."""
        gone: list[tuple[bytes, bytes | None, int | None]] = []
        spared = []
        while len(gone) < count and self._queue:
            entry = heapq.heappop(self._queue)
            block = entry[1]
            if self._ends.get(block) is not entry:
                continue
            if pinned(block):
                del self._ends[block]
                spared.append(block)
            else:
                gone.append((block, self._parents[block], self._claims.get(block)))
                self.remove(block)
        if len(gone) < count:
            for block, parent, claimed in gone:
                self._link(block, parent)
                if claimed is not None:
                    self._claims[block] = claimed
                spared.append(block)
        for block in spared:
            self._rank(block)
        return [block for block, _, _ in gone] if len(gone) == count else None

    def _link(self, block: bytes, parent: bytes | None) -> None:
        self._parents[block] = parent
        if parent is not None:
            self._children[parent] = self._children.get(parent, 0) + 1
            self._ends.pop(parent, None)

    def _release(self, blocks: Sequence[bytes]) -> None:
        for block in blocks:
            self._claims.pop(block, None)
            if block in self._ends:
                self._rank(block)

    def _rank(self, block: bytes) -> None:
        if block in self._parents and block not in self._children:
            claimed = self._claims.get(block)
            rank = self._history.rank(block) if claimed is None else (math.inf, claimed)
            self._ends[block] = entry = rank, block
            heapq.heappush(self._queue, entry)
            if len(self._queue) > 2 * len(self._parents):
                self._queue = sorted(self._ends.values())

    def _refit(self) -> None:
        now = self._history.now
        self._history.refit()
        self._claims = {
            block: at for block, at in self._claims.items() if now - at < _CLAIM_REQUESTS
        }
        self._queue = []
        for block in list(self._ends):
            self._rank(block)
