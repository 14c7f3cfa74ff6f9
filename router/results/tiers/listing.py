"""The last used entries of all tiers. Each tier is searched for a bounded time."""

import asyncio
import contextlib
import heapq
import time
from collections.abc import AsyncIterator, Callable

from router.results.config import Tier
from router.results.entry import Entry
from router.results.tiers import scans
from router.results.tiers.disk import DiskTier
from router.results.tiers.memory import MemoryTier
from router.results.tiers.redis import RedisTier
from router.results.tiers.shard import Shard
from router.results.tiers.waiting import in_slices

SEARCH_SECONDS = 1.0


async def list_entries(
    memory: MemoryTier,
    redis: RedisTier,
    disk: DiskTier,
    wanted: Callable[[Entry], bool],
    limit: int,
) -> list[tuple[Entry, Tier]]:
    now = time.time()
    found: dict[bytes, Entry] = {}

    def last_used() -> list[Entry]:
        return heapq.nlargest(limit, found.values(), key=lambda entry: entry.used_at)

    async def search(entries: AsyncIterator[Entry], *, in_order: bool = False) -> None:
        nonlocal found
        matches = 0
        with contextlib.suppress(TimeoutError, scans.ShardAway):
            async with asyncio.timeout(SEARCH_SECONDS):
                async for entry in entries:
                    if entry.expires_at <= now or not wanted(entry):
                        continue
                    if entry.used_at >= found.get(entry.key, entry).used_at:
                        found[entry.key] = entry
                    if len(found) > 2 * limit:
                        found = {each.key: each for each in last_used()}
                    matches += 1
                    if in_order and matches >= limit:
                        return

    await asyncio.gather(
        search(in_slices(memory.entries())),
        search(disk.last_used(), in_order=True),
        *(search(_entries(shard)) for shard in redis.shards if not shard.lookups.stalled),
    )
    listed = last_used()
    in_redis = await redis.holds([entry.key for entry in listed])

    def fastest(key: bytes) -> Tier:
        return "memory" if memory.get(key) else "redis" if key in in_redis else "disk"

    return [(entry, fastest(entry.key)) for entry in listed]


async def _entries(shard: Shard) -> AsyncIterator[Entry]:
    async for _, _, entry in scans.records(shard):
        if entry:
            yield entry
