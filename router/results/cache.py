"""What all of a replica's cached requests share, and the path of one that has been seen before."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from router.config import ReplicaConfig
from router.fleet import Fleet
from router.intake import Intake
from router.results.config import Tier
from router.results.entry import Entry
from router.results.flight import Flight
from router.results.forms.manner import Manner
from router.results.forms.replies import send_whole
from router.results.inquiry import Inquiry
from router.results.ledger import Ledger
from router.results.near.embedder import Embedder
from router.results.policy import Policy
from router.results.standing import Standing
from router.results.tiers.store import Store

_SPELLINGS = 2**15


class Cache:
    def __init__(
        self,
        config: ReplicaConfig,
        fleet: Fleet,
        intake: Intake,
        reread_snapshot: Callable[[], None],
        policy: Policy,
    ) -> None:
        self.fleet, self.intake, self.policy = fleet, intake, policy
        folder = Path(config.results_folder) if config.results_folder else None
        self.store = Store(policy.settings.tiers, folder, config.name)
        self.ledger = Ledger()
        self.standing = Standing(
            lambda: self.policy.settings.generation, self.store.generation, reread_snapshot
        )
        self.embedder: Embedder | None = None
        self.flights: dict[bytes, Flight] = {}
        self._secret = config.secret
        # Bodies that have hit, so that the same bytes need no parsing next time.
        self._spellings: dict[object, tuple[bytes, Manner]] = {}
        self._watcher = asyncio.create_task(self.standing.watch())
        self._demands: tuple[object, ...] = policy.keys.scope, 0, b""
        self.configure(policy)

    def configure(self, policy: Policy) -> None:
        settings, before, self.policy = policy.settings, self.policy.settings, policy
        self._spellings.clear()
        self.store.configure(settings.tiers)
        url = settings.embedder_url if settings.match == "semantic" else None
        if self.embedder and (url, settings.embedder_id) != (self.embedder.url, before.embedder_id):
            self.embedder.close()
            self.embedder = None
        if url and not self.embedder:
            self.embedder = Embedder(url, self._secret)
        if policy.demands != self._demands:
            self._demands = policy.demands
            self.store.purge(policy.upholds)
            self.ledger.forget_semantic_hits(policy.rules.found_in)

    async def close(self) -> None:
        self._watcher.cancel()
        if self.embedder:
            self.embedder.close()
        await self.store.close()

    def answer_again(self, inquiry: Inquiry) -> bool:
        """Serves a body that has hit before from memory, if it can."""
        known = self._spellings.get(inquiry.spelling)
        if not known or self.policy.settings.strong or not self.standing.is_current():
            return False
        key, manner = known
        if entry := self.recall(inquiry, key):
            self.serve(inquiry, manner, entry, "memory", "memory")
        return entry is not None

    def remember(self, inquiry: Inquiry, key: bytes, manner: Manner, policy: Policy) -> None:
        if policy is self.policy:
            if len(self._spellings) >= _SPELLINGS:
                self._spellings.clear()
            self._spellings[inquiry.spelling] = key, manner

    async def can_be_trusted(self, inquiry: Inquiry) -> bool:
        """If not, the request is marked, and must neither use the cache nor add to it."""
        strong = self.policy.settings.strong
        if await self.standing.check() if strong else self.standing.is_current():
            return True
        inquiry.mark_forwarded("miss" if strong else "bypass", more="; detail=unconfirmed")
        return False

    def is_usable(self, inquiry: Inquiry, entry: Entry) -> bool:
        now, policy = time.time(), self.policy
        return (
            now < policy.end_of(entry)
            and inquiry.accepts_age(entry, now)
            and policy.upholds(entry, inquiry.tags)
        )

    def recall(self, inquiry: Inquiry, key: bytes) -> Entry | None:
        started = time.perf_counter()
        entry = self.store.recall(key)
        if entry and not self.is_usable(inquiry, entry):
            entry = None
        self.store.observe("memory", time.perf_counter() - started)
        return entry

    async def find(self, inquiry: Inquiry, key: bytes) -> tuple[Entry, Tier] | None:
        if entry := self.recall(inquiry, key):
            return entry, "memory"
        if key in self.flights:
            return None
        found = await self.store.fetch(key, lambda entry: self.is_usable(inquiry, entry))
        # Its answer may have come in the meantime.
        if not found and (entry := self.store.recall(key)) and self.is_usable(inquiry, entry):
            return entry, "memory"
        return found

    def serve(
        self, inquiry: Inquiry, manner: Manner, entry: Entry, tier: Tier, detail: str
    ) -> None:
        now = time.time()
        self.use(entry, tier, now)
        inquiry.mark_hit(now - entry.stored_at, self.policy.end_of(entry) - now, entry.key, detail)
        send_whole(inquiry.exchange, inquiry.route, manner, entry.body, [])

    def use(self, entry: Entry, tier: Tier, now: float) -> None:
        self.store.hit(entry, tier, now)
        self.ledger.count_hit(entry, tier)

    def keep(self, inquiry: Inquiry, flight: Flight, policy: Policy, **fields: Any) -> bool:
        """Stores a flight's answer, unless it became outdated. `policy` is that of its start."""
        now, present = time.time(), self.policy
        entry = Entry(
            tenant=inquiry.tenant,
            route=inquiry.route.path,
            stored_at=now,
            expires_at=now + present.ttl(sampled=fields.get("sampled", False)),
            generation=flight.generation,
            tags=tuple(sorted(flight.tags)),
            rules=policy.rules.digest,
            scope=policy.keys.scope,
            **fields,
        )
        # While an update rolls, the old pods still answer.
        is_present = present.answers_of(flight.outcome().pod) == policy.settings.answers
        fits = len(entry.body) <= present.settings.max_entry_bytes
        if kept := is_present and fits and entry.expires_at > now and present.upholds(entry):
            self.store.put(entry)
        return kept
