"""L1: a segmented LRU, bounded in bytes.

An entry starts on probation, and a hit protects it. Only probation is evicted from, so requests
that never repeat push out only each other. The keys of the latest evicted stay as ghosts, and one
that comes back shows that a larger tier would have hit.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator, Sequence

from router.results.entry import Entry
from router.results.tiers.record import BUCKET_ENTRIES, footprint
from router.results.tiers.waiting import in_slices

IDLE_SECONDS = 300.0
GHOST_BYTES = 256
_PROTECTED_SHARE = 3 / 4
_GHOSTS_SHARE = 1 / 8


class MemoryTier:
    def __init__(self, sink: Callable[[Entry], None]) -> None:
        """`sink` gets the entries that leave and are worth writing down."""
        self.limit_bytes = 0  # after it is lowered, `sweep` makes the room
        self.headroom_bytes = 0  # by which the limit may yet grow
        self.protected_bytes = 0
        self.hits = 0
        self.ghost_hits = 0
        self._sink = sink
        self._entry_bytes = 0
        self._probation: OrderedDict[bytes, Entry] = OrderedDict()
        self._protected: OrderedDict[bytes, Entry] = OrderedDict()
        self._ghosts: OrderedDict[bytes, float] = OrderedDict()  # and when each expires
        self._buckets: dict[bytes, list[bytes]] = {}

    def __len__(self) -> int:
        return len(self._probation) + len(self._protected)

    @property
    def used_bytes(self) -> int:
        return self._entry_bytes + GHOST_BYTES * len(self._ghosts)

    def get(self, key: bytes) -> Entry | None:
        return self._protected.get(key) or self._probation.get(key)

    def entries(self) -> list[Entry]:
        # As plain dictionaries, which are many times faster to walk.
        return [*dict.values(self._protected), *dict.values(self._probation)]

    def touch(self, key: bytes) -> None:
        self.hits += 1
        if key in self._protected:
            self._protected.move_to_end(key)
        elif key in self._probation:
            self._protect(key)

    def add(self, entry: Entry) -> None:
        key, size = entry.key, footprint(entry)
        bound = max(self.limit_bytes, self.used_bytes)
        self._remove(key)
        if self._ghosts.pop(key, 0) > entry.used_at:
            self.ghost_hits += 1
        if size > self.limit_bytes:
            if entry.hits:
                self._sink(entry)
            return
        self._probation[key] = entry
        self._entry_bytes += size
        for bucket in entry.buckets:
            keys = self._buckets.setdefault(bucket, [])
            keys.append(key)
            del keys[:-BUCKET_ENTRIES]
        # One hit in a lower tier is not enough: a second scan would flush the protected.
        if entry.hits > 1:
            self._protect(key)
        while self.used_bytes > bound:
            self._evict()

    def neighbours(self, buckets: Sequence[bytes]) -> Counter[bytes]:
        """Keys, and how many of the buckets name each."""
        return Counter(key for each in buckets for key in reversed(self._buckets.get(each, ())))

    def forget_ghosts(self) -> None:
        self._ghosts.clear()

    async def purge(self, keep: Callable[[Entry], bool]) -> None:
        self.forget_ghosts()
        async for entry in in_slices(self.entries()):
            if self.get(entry.key) is entry and not keep(entry):
                self._remove(entry.key)

    async def sweep(self, now: float) -> None:
        """Lets the idle sink, and comes down to a limit that was lowered."""
        async for _ in in_slices(self._sweep_steps(now)):
            pass

    def _sweep_steps(self, now: float) -> Iterator[None]:
        for segment in (self._probation, self._protected):
            while oldest := next(iter(segment.values()), None):
                if oldest.used_at + IDLE_SECONDS > now and oldest.expires_at > now:
                    break
                self._remove(oldest.key)
                self._sink(oldest)
                yield
        while self.protected_bytes > self.limit_bytes * _PROTECTED_SHARE:
            self._demote()
            yield
        while self.used_bytes > self.limit_bytes:
            self._evict()
            yield

    def _protect(self, key: bytes) -> None:
        bound = max(self.limit_bytes * _PROTECTED_SHARE, self.protected_bytes)
        self._protected[key] = entry = self._probation.pop(key)
        self.protected_bytes += footprint(entry)
        while self.protected_bytes > bound:
            self._demote()

    def _demote(self) -> None:
        key, entry = self._protected.popitem(last=False)
        self.protected_bytes -= footprint(entry)
        self._probation[key] = entry

    def _evict(self) -> None:
        """Ghosts stand for no more entries than the tier could grow to hold."""
        could_hold = self.headroom_bytes * len(self) / max(self._entry_bytes, 1)
        most_ghosts = min(could_hold, self.limit_bytes * _GHOSTS_SHARE / GHOST_BYTES)
        if len(self._ghosts) > most_ghosts:
            self._ghosts.popitem(last=False)
            return
        entry = next(iter((self._probation or self._protected).values()))
        self._remove(entry.key)
        if most_ghosts:
            self._ghosts[entry.key] = entry.expires_at
        # One that was never hit is in the lower tiers as it is here, unless they evicted it too.
        if entry.hits:
            self._sink(entry)

    def _remove(self, key: bytes) -> None:
        protected = self._protected.pop(key, None)
        entry = protected or self._probation.pop(key, None)
        if entry is None:
            return
        size = footprint(entry)
        self._entry_bytes -= size
        if protected:
            self.protected_bytes -= size
        for bucket in entry.buckets:
            if key in (keys := self._buckets.get(bucket, [])):
                keys.remove(key)
                if not keys:
                    del self._buckets[bucket]
