"""Everything that is counted, as values that can be added and subtracted."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from itertools import starmap, zip_longest
from typing import Any, ClassVar, Self

import msgspec
from msgspec.structs import asdict, astuple

from inference.client import BETWEEN_TOKENS_BOUNDS
from router.insight.config import FIRST_TOKEN_BOUNDS
from router.results.config import LOOKUP_SECONDS, TIERS


class Additive(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Stored as a list, so a new field goes at the end."""

    def __add__(self, other: Self) -> Self:
        return _combine(operator.add, self, other)  # type: ignore[no-any-return]

    def __sub__(self, other: Self) -> Self:
        """By how much each count is above the other's. None is ever below zero."""
        return _combine(_excess, self, other)  # type: ignore[no-any-return]

    def highest(self, other: Self) -> Self:
        return _combine(max, self, other)  # type: ignore[no-any-return]

    @classmethod
    def load(cls, stored: object) -> Self:
        return msgspec.convert(stored, cls)

    def stored(self) -> Any:
        return msgspec.json.decode(msgspec.json.encode(self))


def _combine(operation: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    if isinstance(first, (int, float)):
        return operation(first, second)
    if isinstance(first, tuple):
        counts = tuple(starmap(operation, zip_longest(first, second, fillvalue=0)))
        return counts if any(counts) else ()
    pairs = zip(astuple(first), astuple(second), strict=True)
    return type(first)(*[_combine(operation, a, b) for a, b in pairs])


def _excess(first: float, second: float) -> float:
    return first - second if first > second else 0


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


class Tokens(Additive, frozen=True):
    """Prompt tokens by where they came from, as the engines counted them."""

    device: int = 0
    host: int = 0
    peer: int = 0
    computed: int = 0

    @property
    def by_source(self) -> dict[str, int]:
        return asdict(self)

    @property
    def cached(self) -> int:
        return self.device + self.host + self.peer

    @property
    def total(self) -> int:
        return self.cached + self.computed

    @property
    def hit_rate(self) -> float | None:
        return share(self.cached, self.total)


SOURCES = Tokens.__struct_fields__


class Traffic(Additive, frozen=True):
    """As the routers saw it. The tokens are their estimate."""

    requests: int = 0
    errors: int = 0
    refused: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0

    @property
    def others(self) -> int:
        return max(0, self.requests - self.errors - self.refused)

    @property
    def hit_rate(self) -> float | None:
        return share(self.cached_tokens, self.prompt_tokens)


LOOKUP_TIERS = TIERS


class Lookups(Additive, frozen=True):
    """In the result cache, by how they ended."""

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
        return {source: getattr(self, source) for source in (*TIERS, "shared")}

    @property
    def hits(self) -> int:
        return self.memory + self.redis + self.disk + self.shared

    @property
    def total(self) -> int:
        """Requests that bypass the cache are not looked up."""
        return self.hits + self.missed

    @property
    def hit_rate(self) -> float | None:
        return share(self.hits, self.total)

    @property
    def tokens_saved(self) -> int:
        return self.prompt_tokens_saved + self.answer_tokens_saved


class Movement(Additive, frozen=True):
    device_evicted: int = 0  # tokens
    host_evicted: int = 0
    received_bytes: int = 0  # from peers
    sent_bytes: int = 0
    failed_pulls: int = 0


class Causes(Additive, frozen=True):
    """Computed tokens by the reason, as the routers judge it."""

    never_seen: int = 0
    evicted: int = 0
    changed_early: int = 0
    elsewhere: int = 0
    last_block: int = 0


@dataclass(frozen=True)
class Bucket:
    up_to_seconds: float | None
    count: int


class Times(Additive, frozen=True):
    """A histogram: a count for each upper bound, and one for all that is longer."""

    bounds: ClassVar[tuple[float, ...]]
    counts: tuple[int, ...] = ()
    seconds: float = 0

    @property
    def buckets(self) -> list[Bucket]:
        counts = self.counts or (0,) * (len(self.bounds) + 1)
        return list(map(Bucket, (*self.bounds, None), counts, strict=False))

    @property
    def count(self) -> int:
        return sum(self.counts)

    @property
    def mean(self) -> float | None:
        return share(self.seconds, self.count)

    @property
    def p50(self) -> float | None:
        return self._quantile(0.5)

    @property
    def p95(self) -> float | None:
        return self._quantile(0.95)

    def _quantile(self, fraction: float) -> float | None:
        """As Prometheus does it: straight within a bucket, and never above the last bound."""
        if not (rank := fraction * self.count):
            return None
        lower = 0.0
        for upper, count in zip(self.bounds, self.counts, strict=False):
            if rank <= count:
                return lower + (upper - lower) * rank / count
            lower, rank = upper, rank - count
        return self.bounds[-1]


class FirstTokenTimes(Times, frozen=True):
    bounds = FIRST_TOKEN_BOUNDS


class BetweenTokenTimes(Times, frozen=True):
    bounds = BETWEEN_TOKENS_BOUNDS


class LookupTimes(Times, frozen=True):
    bounds = LOOKUP_SECONDS


class Counts(Additive, frozen=True):
    tokens: Tokens = Tokens()
    traffic: Traffic = Traffic()
    lookups: Lookups = Lookups()
    movement: Movement = Movement()
    saved_seconds: float = 0
    held_seconds: float = 0  # that requests waited in routers
    queued_seconds: float = 0  # and in pods
    first_token_hit: FirstTokenTimes = FirstTokenTimes()
    first_token_miss: FirstTokenTimes = FirstTokenTimes()
    between_tokens: BetweenTokenTimes = BetweenTokenTimes()
    memory_lookups: LookupTimes = LookupTimes()
    redis_lookups: LookupTimes = LookupTimes()
    disk_lookups: LookupTimes = LookupTimes()
    causes: Causes = Causes()
    tokens_by_capacity: tuple[int, ...] = ()

    def __bool__(self) -> bool:
        return self != NOTHING

    @property
    def brief(self) -> Counts:
        """All that is kept for a model, a tenant or a pod."""
        return Counts(self.tokens, self.traffic, self.lookups, self.movement)

    @property
    def weight(self) -> int:
        """How busy it was. Like the counts themselves, it adds up."""
        prompts = self.tokens.total + self.traffic.prompt_tokens + self.lookups.prompt_tokens_saved
        return prompts + self.traffic.requests

    @property
    def lookup_times(self) -> dict[str, LookupTimes]:
        return {tier: getattr(self, f"{tier}_lookups") for tier in TIERS}


NOTHING = Counts()
