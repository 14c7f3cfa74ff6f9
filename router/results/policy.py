"""What one snapshot means for the cache: which entries still stand, and for how long."""

import itertools
from collections.abc import Iterable
from typing import Self

import msgspec

from router.config import Snapshot
from router.results.config import ResultCacheSettings
from router.results.entry import Entry
from router.results.keys import Keys
from router.results.near.likeness import decode_likeness
from router.results.sensitive import OverBudgetError, Rules
from router.results.work import INLINE_BYTES
from router.routes import EMBEDDINGS_PATH


class Policy:
    """It never changes, so its methods may be called from any thread."""

    def __init__(self, snapshot: Snapshot, settings: ResultCacheSettings, secret: str) -> None:
        self.snapshot, self.settings = snapshot, settings
        self.keys = Keys(secret, settings.answers, normalizes=settings.match != "exact")
        self.rules = Rules(settings.sensitive)
        self._ends: dict[tuple[str | None, bytes | None, str | None], int] = {}
        for end in sorted(settings.invalidations, key=lambda end: end.generation):
            key = None if end.key is None else bytes.fromhex(end.key)
            self._ends[end.tenant, key, end.tag] = end.generation
        self._last_end = max([settings.floor, *self._ends.values()])

    @classmethod
    def of(cls, snapshot: Snapshot, secret: str) -> Self | None:
        """Raises ValueError if the settings are not valid."""
        return cls(snapshot, snapshot.result_cache, secret) if snapshot.result_cache else None

    @property
    def demands(self) -> tuple[object, ...]:
        """Stored entries need looking through when these change."""
        return self.keys.scope, self._last_end, self.rules.digest

    def ttl(self, *, sampled: bool) -> float:
        return self.settings.sampled_ttl_seconds if sampled else self.settings.ttl_seconds

    def end_of(self, entry: Entry) -> float:
        """A TTL that has been shortened since applies too."""
        return min(entry.expires_at, entry.stored_at + self.ttl(sampled=entry.sampled))

    def has_ended(self, generation: int, tenant: str, key: bytes, tags: Iterable[str]) -> bool:
        if generation >= self._last_end:
            return False
        names = itertools.product((tenant, None), (key, None), (*tags, None))
        return generation < self.settings.floor or any(
            generation < self._ends.get(name, 0) for name in names
        )

    def upholds(self, entry: Entry, more_tags: tuple[str, ...] = ()) -> bool:
        """All but its age."""
        return (
            entry.scope == self.keys.scope
            and not self.has_ended(
                entry.generation, entry.tenant, entry.key, entry.tags + more_tags
            )
            and (entry.rules == self.rules.digest or self._passes_rules(entry))
        )

    def is_slow_to_check(self, answer: bytes) -> bool:
        """Whether the rules might hold up the loop."""
        return bool(self.settings.sensitive.patterns) or len(answer) > INLINE_BYTES

    def answers_of(self, pod: str) -> str | None:
        return next((each.answers for each in self.snapshot.pods if each.name == pod), None)

    def _passes_rules(self, entry: Entry) -> bool:
        """One that fails is computed again, and then masked or left out as the rules now say."""
        if entry.masked or any(map(self.rules.found_in, entry.tags)):
            return False
        if entry.route == EMBEDDINGS_PATH or not self.rules.digest:
            return True
        if self.is_slow_to_check(entry.body):
            return False
        if entry.likeness:
            kept = decode_likeness(entry.likeness)
            if kept.pictures or (kept.meaning and self.rules.found_in(kept.meaning.text)):
                return False
        try:
            return self.rules.masked(msgspec.json.decode(entry.body)) is None
        except OverBudgetError:
            return False
