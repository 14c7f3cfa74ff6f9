"""The three tiers as one store. Writes go through to all; hits move up, and idle entries sink."""

import asyncio
import bisect
import contextlib
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from pathlib import Path

from router.results.config import (
    LOOKUP_SECONDS,
    TIERS,
    Adjustment,
    Histogram,
    Space,
    Tier,
    TierSettings,
)
from router.results.entry import Entry
from router.results.tiers.disk import DiskTier
from router.results.tiers.listing import list_entries
from router.results.tiers.memory import MemoryTier
from router.results.tiers.purger import Purger
from router.results.tiers.record import version
from router.results.tiers.redis import RedisTier
from router.results.tiers.tuner import Tuner
from router.results.tiers.waiting import in_slices

UPKEEP_SECONDS = 1.0
CLOSING_SECONDS = 3


class Store:
    """An entry that it was given, or has returned, is its own: only `hit` may change one."""

    def __init__(self, settings: TierSettings, folder: Path | None, name: str) -> None:
        self.lookups = {tier: Histogram(counts=[0] * (len(LOOKUP_SECONDS) + 1)) for tier in TIERS}
        self._name = name
        self._memory = MemoryTier(self._sink)
        self._redis = RedisTier()
        self._disk = DiskTier(folder)
        self._lower = (self._redis, self._disk)
        self._tuner = Tuner(self._memory, self._redis)
        self.adjustments: deque[Adjustment] = self._tuner.adjustments
        self._settings: TierSettings | None = None
        self._purger = Purger()
        self.configure(settings)
        self._upkeep = asyncio.create_task(self._keep_up())

    @property
    def redis_timeout_ms(self) -> float:
        return self._redis.timeout_ms

    def configure(self, settings: TierSettings) -> None:
        if settings != self._settings:
            self._settings = settings
            self._tuner.configure(settings)
            self._redis.connect(settings.redis_urls)
            self._disk.resize(settings.disk_bytes)

    def recall(self, key: bytes) -> Entry | None:
        return self._memory.get(key)

    async def fetch(self, key: bytes, usable: Callable[[Entry], bool]) -> tuple[Entry, Tier] | None:
        for tier in self._lower:
            if tier.can_look_up(key):
                started = time.perf_counter()
                entry = await tier.get(key)
                self.observe(tier.name, time.perf_counter() - started)
                if entry is not None and usable(entry):
                    return entry, tier.name
        return None

    def hit(self, entry: Entry, tier: Tier, now: float) -> None:
        entry.hits += 1
        entry.used_at = now
        if tier == "memory":
            self._memory.touch(entry.key)
            return
        held = self._memory.get(entry.key)
        if held is not None and version(held)[:-1] >= version(entry)[:-1]:
            # It came up, or was replaced, while this request was fetching it.
            if held is not entry and held.stored_at == entry.stored_at:
                self.hit(held, "memory", now)
        elif self._purger.may_move(entry):
            self._memory.add(entry)
            if tier == "disk":
                self._redis.write(entry, replace=False)

    def put(self, entry: Entry) -> None:
        entry.used_at = max(entry.used_at, entry.stored_at)
        self._memory.add(entry)
        for tier in self._lower:
            tier.write(entry, replace=True)

    async def near(self, buckets: Sequence[bytes], limit: int) -> list[tuple[Entry, Tier]]:
        votes: Counter[bytes] = self._memory.neighbours(buckets)
        for more in await asyncio.gather(*(tier.neighbours(buckets) for tier in self._lower)):
            votes |= more
        # Twice as many, because a bucket in Redis may name entries that have gone.
        keys = [key for key, _ in votes.most_common(2 * limit)]
        found: dict[bytes, tuple[Entry, Tier]] = {
            key: (entry, "memory") for key in keys if (entry := self._memory.get(key))
        }
        for tier in self._lower:
            if missing := [key for key in keys if key not in found]:
                found |= {entry.key: (entry, tier.name) for entry in await tier.get_many(missing)}
        wanted, now = set(buckets), time.time()
        shared = {key: len(wanted.intersection(entry.buckets)) for key, (entry, _) in found.items()}
        live = [pair for key, pair in found.items() if shared[key] and pair[0].expires_at > now]
        live.sort(key=lambda pair: (shared[pair[0].key], pair[0].stored_at), reverse=True)
        return live[:limit]

    async def generation(self) -> int | None:
        return await self._redis.generation()

    def purge(self, keep: Callable[[Entry], bool]) -> None:
        self._purger.start(keep, [self._memory, self._disk, *self._redis.places])

    async def entries(
        self, wanted: Callable[[Entry], bool], limit: int
    ) -> list[tuple[Entry, Tier]]:
        return await list_entries(self._memory, self._redis, self._disk, wanted, limit)

    async def spaces(self) -> list[Space]:
        memory = Space(
            tier="memory",
            node=self._name,
            entries=len(self._memory),
            used_bytes=self._memory.used_bytes,
            limit_bytes=self._memory.limit_bytes,
        )
        return [memory, *await self._redis.spaces(), *self._disk.spaces()]

    def observe(self, tier: Tier, seconds: float) -> None:
        histogram = self.lookups[tier]
        histogram.counts[bisect.bisect_left(LOOKUP_SECONDS, seconds)] += 1
        histogram.seconds += seconds

    def problems(self) -> list[str]:
        return [*self._redis.problems(), *self._disk.problems()]

    async def close(self) -> None:
        self._upkeep.cancel()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CLOSING_SECONDS):
                await self._flush()
                async for entry in in_slices(self._memory.entries()):
                    if entry.hits:
                        self._sink(entry)
                await self._flush()
        self._purger.cancel()
        await asyncio.gather(*(tier.close() for tier in self._lower))

    async def _flush(self) -> None:
        await asyncio.gather(*(tier.flush() for tier in self._lower))

    def _sink(self, entry: Entry) -> None:
        if entry.expires_at > time.time() and self._purger.may_move(entry):
            for tier in self._lower:
                tier.write(entry, replace=False)

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(UPKEEP_SECONDS)
            self._tuner.tune(time.monotonic())
            await self._memory.sweep(time.time())
