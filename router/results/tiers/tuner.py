"""Sets the size of memory and the timeout of Redis: as they were set by hand, or by tuning."""

import time
from collections import deque

from router.results.config import (
    LEAST_MEMORY_BYTES,
    LONGEST_REDIS_TIMEOUT_MS,
    Adjustment,
    TierSettings,
)
from router.results.tiers import tuning
from router.results.tiers.memory import MemoryTier
from router.results.tiers.redis import RedisTier

TUNING_SECONDS = 5.0
_KEPT_ADJUSTMENTS = 50


class Tuner:
    def __init__(self, memory: MemoryTier, redis: RedisTier) -> None:
        self.adjustments: deque[Adjustment] = deque(maxlen=_KEPT_ADJUSTMENTS)
        self._memory = memory
        self._redis = redis
        self._settings = TierSettings()
        self._tuned_at = self._counted_since = time.monotonic()

    def configure(self, settings: TierSettings) -> None:
        before, self._settings = self._settings, settings
        tuned = min(max(self._memory.limit_bytes, LEAST_MEMORY_BYTES), settings.max_memory_bytes)
        self._resize(tuned if settings.memory_bytes is None else settings.memory_bytes)
        if settings.redis_timeout_ms is not None:
            self._redis.timeout_ms = settings.redis_timeout_ms
        elif before.redis_timeout_ms is not None:
            self._redis.timeout_ms = LONGEST_REDIS_TIMEOUT_MS

    def tune(self, now: float) -> None:
        if now - self._tuned_at >= TUNING_SECONDS:
            self._tuned_at = now
            self._tune_memory(now)
            self._tune_timeout()

    def _tune_memory(self, now: float) -> None:
        memory = self._memory
        use = tuning.MemoryUse(
            limit_bytes=memory.limit_bytes,
            hot_bytes=memory.protected_bytes,
            seconds=now - self._counted_since,
            hits=memory.hits,
            ghost_hits=memory.ghost_hits,
        )
        by_hand = self._settings.memory_bytes is not None
        change = None if by_hand else tuning.tune_memory(use, self._settings.max_memory_bytes)
        if change:
            self._resize(self._announce(change))
        if change or use.seconds >= tuning.CALM_SECONDS:
            memory.hits = memory.ghost_hits = 0
            self._counted_since = now

    def _tune_timeout(self) -> None:
        change = tuning.tune_timeout(self._redis.timeout_ms, self._redis.take_probes())
        if change and self._settings.redis_timeout_ms is None:
            self._redis.timeout_ms = self._announce(change)

    def _resize(self, limit: int) -> None:
        by_hand = self._settings.memory_bytes is not None
        if limit > self._memory.limit_bytes:
            self._memory.forget_ghosts()  # what a smaller tier lost is no reason to grow again
        self._memory.limit_bytes = limit
        self._memory.headroom_bytes = 0 if by_hand else self._settings.max_memory_bytes - limit

    def _announce(self, change: tuning.Change) -> int:
        number = self.adjustments[-1].number + 1 if self.adjustments else 1
        self.adjustments.append(Adjustment(number=number, message=change.message))
        return change.value
