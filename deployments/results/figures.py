"""The result cache's stored figures, added up."""

from dataclasses import dataclass, fields
from datetime import datetime
from itertools import accumulate
from operator import itemgetter
from typing import Any

from django.db.models import QuerySet, Sum

from deployments.minutes import last_minutes
from deployments.models import ResultUsage, Service
from router.results.config import LOOKUP_SECONDS, TIERS

HIT_SOURCES = (*TIERS, "shared")
BOUNDS: tuple[float | None, ...] = (*LOOKUP_SECONDS, None)  # the last bucket has none


@dataclass(frozen=True)
class Lookups:
    memory: int = 0
    redis: int = 0
    disk: int = 0
    shared: int = 0
    missed: int = 0
    bypassed: int = 0
    prompt_tokens_saved: int = 0
    answer_tokens_saved: int = 0

    @property
    def hits_by_source(self) -> dict[str, int]:
        return {source: getattr(self, source) for source in HIT_SOURCES}

    @property
    def hits(self) -> int:
        return sum(self.hits_by_source.values())

    @property
    def total(self) -> int:
        """Requests that bypass the cache are not looked up."""
        return self.hits + self.missed

    @property
    def hit_rate(self) -> float | None:
        return self.hits / self.total if self.total else None

    @property
    def tokens_saved(self) -> int:
        return self.prompt_tokens_saved + self.answer_tokens_saved


@dataclass(frozen=True)
class Bucket:
    up_to_seconds: float | None
    count: int


@dataclass(frozen=True)
class Times:
    buckets: list[Bucket]
    seconds: float

    @property
    def running_counts(self) -> list[int]:
        return list(accumulate(bucket.count for bucket in self.buckets))

    @property
    def count(self) -> int:
        return self.running_counts[-1]

    @property
    def mean(self) -> float | None:
        return self.seconds / self.count if self.count else None


_SUMS = {f"{field.name}_sum": Sum(field.name, default=0) for field in fields(Lookups)}


def total(usage: QuerySet[ResultUsage]) -> Lookups:
    return _lookups(usage.aggregate(**_SUMS))


def grouped(usage: QuerySet[ResultUsage], *by: str) -> dict[Any, Lookups]:
    """Keyed by one field's value, or by a tuple of several."""
    rows = usage.values(*by).annotate(**_SUMS).order_by(*by)
    return {itemgetter(*by)(row): _lookups(row) for row in rows}


def by_minute(usage: QuerySet[ResultUsage], minutes: int) -> dict[datetime, Lookups]:
    times = last_minutes(minutes)
    found = grouped(usage.filter(minute__gte=times[0]), "minute")
    return {time: found.get(time, Lookups()) for time in times}


def lookup_times(service: Service) -> dict[str, Times]:
    times: dict[str, Times] = {tier: Times([Bucket(b, 0) for b in BOUNDS], 0) for tier in TIERS}
    for row in service.lookup_times.all():
        times[row.tier] = Times(list(map(Bucket, BOUNDS, row.counts)), row.seconds)
    return times


def _lookups(sums: dict[str, Any]) -> Lookups:
    return Lookups(*(sums[name] for name in _SUMS))
