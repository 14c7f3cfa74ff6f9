"""Turns a replica's cache on and off, and answers the console's questions about it."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from pathlib import Path

from router.config import ReplicaConfig
from router.errors import Refusal
from router.fleet import Fleet
from router.intake import Intake
from router.results.cache import Cache
from router.results.config import EntryQuery, EntrySummary, Report
from router.results.entry import Entry
from router.results.policy import Policy

_MOST_LISTED = 1000


class Results:
    def __init__(
        self,
        config: ReplicaConfig,
        fleet: Fleet,
        intake: Intake,
        reread_snapshot: Callable[[], None],
    ) -> None:
        self.cache: Cache | None = None
        self._parts = config, fleet, intake, reread_snapshot
        self._folder = config.results_folder
        self._closing: set[asyncio.Task[None]] = set()

    def configure(self, policy: Policy | None) -> None:
        if policy and self.cache:
            self.cache.configure(policy)
        elif policy:
            self.cache = Cache(*self._parts, policy)
        else:
            cache, self.cache = self.cache, None
            task = asyncio.create_task(self._switch_off(cache))
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        await asyncio.gather(*self._closing, *([self.cache.close()] if self.cache else ()))

    async def report(self) -> Report:
        cache = self._require_cache()
        return Report(
            spaces=await cache.store.spaces(),
            incarnation=cache.ledger.incarnation,
            tenants=dict(cache.ledger.tenants),
            lookups=cache.store.lookups,
            redis_timeout_ms=cache.store.redis_timeout_ms,
            adjustments=list(cache.store.adjustments),
            semantic_hits=list(cache.ledger.semantic_hits),
        )

    async def entries(self, query: EntryQuery) -> list[EntrySummary]:
        cache, now = self._require_cache(), time.time()
        policy = cache.policy

        def is_wanted(entry: Entry) -> bool:
            return (
                query.tenant in (None, entry.tenant)
                and query.tag in (None, *entry.tags)
                and entry.key.hex().startswith(query.key or "")
                and now < policy.end_of(entry)
                and policy.upholds(entry)
            )

        return [
            EntrySummary(
                key=entry.key.hex(),
                tenant=entry.tenant,
                route=entry.route,
                tags=entry.tags,
                tier=tier,
                size=len(entry.body) + len(entry.likeness),
                stored_at=entry.stored_at,
                expires_at=policy.end_of(entry),
                used_at=entry.used_at,
                hits=entry.hits,
            )
            for entry, tier in await cache.store.entries(is_wanted, min(query.limit, _MOST_LISTED))
        ]

    def _require_cache(self) -> Cache:
        if not self.cache:
            raise Refusal(404, "The result cache is off.")
        return self.cache

    async def _switch_off(self, cache: Cache | None) -> None:
        """Also removes what was left on disk by a service that was stopped at the time."""
        if cache:
            await cache.close()
        if self._folder and not self.cache:
            with contextlib.suppress(OSError):
                _empty(Path(self._folder))


def _empty(folder: Path) -> None:
    for file in folder.iterdir():
        file.unlink(missing_ok=True)
