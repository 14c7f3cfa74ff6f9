"""Counts requests and their tokens. Each count is a few additions, whatever the prompt's size."""

import bisect
import secrets
from collections.abc import Sequence

import msgspec

from router.http.caller import Handler
from router.http.exchange import Exchange
from router.insight.analyst import Analyst
from router.insight.config import (
    FIRST_TOKEN_BOUNDS,
    MOST_TENANTS,
    OTHER_TENANTS,
    Histogram,
    TenantTraffic,
    TrafficReport,
)
from router.prompts.predictor import Prompts
from router.rates import Rates
from router.scheduler import Candidate


class _Counts(msgspec.Struct):
    requests: int = 0
    errors: int = 0
    refused: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0


class _Tenants(dict[str, _Counts]):
    def __missing__(self, tenant: str) -> _Counts:
        return self.setdefault(tenant if len(self) < MOST_TENANTS else OTHER_TENANTS, _Counts())


class _Times:
    def __init__(self) -> None:
        self.counts = [0] * (len(FIRST_TOKEN_BOUNDS) + 1)
        self.seconds = 0.0

    def histogram(self) -> Histogram:
        return Histogram(tuple(self.counts), self.seconds)


class Meter:
    def __init__(self, analyst: Analyst) -> None:
        self.held_seconds = 0.0
        self._analyst = analyst
        self._incarnation = secrets.token_hex(8)
        self._tenants = _Tenants()
        self._hits, self._misses = _Times(), _Times()
        self._saved_seconds = 0.0

    def counting(self, handler: Handler) -> Handler:
        async def counted(exchange: Exchange) -> None:
            try:
                await handler(exchange)
            except Exception:
                exchange.broken = True
                raise
            finally:
                if exchange.tenant:
                    counts = self._tenants[exchange.tenant]
                    counts.requests += 1
                    if exchange.status == 429:
                        counts.refused += 1
                    elif exchange.status >= 500 or exchange.broken:
                        counts.errors += 1

        return counted

    def count_prompt(
        self,
        tenant: str,
        chosen: Candidate,
        offers: Sequence[Candidate],
        prompts: Prompts,
        rates: Rates,
    ) -> None:
        # What is only guessed at, such as all from an image on, would pass for a miss.
        if tokens := chosen.tokens if chosen.exact else len(chosen.blocks) * chosen.block_size:
            counts, cached = self._tenants[tenant], chosen.match.tokens
            counts.prompt_tokens += tokens
            counts.cached_tokens += cached
            self._saved_seconds += rates.computing(0, cached) * chosen.load.slowness
            self._analyst.see(chosen, tokens, offers, prompts)

    def count_first_token(self, chosen: Candidate, seconds: float) -> None:
        times = self._hits if 0 < chosen.tokens <= 2 * chosen.match.tokens else self._misses
        times.counts[bisect.bisect_left(FIRST_TOKEN_BOUNDS, seconds)] += 1
        times.seconds += seconds

    async def report(self, held_requests: int) -> TrafficReport:
        await self._analyst.catch_up()
        return TrafficReport(
            incarnation=self._incarnation,
            tenants=tuple(
                TenantTraffic(tenant=tenant, **msgspec.structs.asdict(counts))
                for tenant, counts in self._tenants.items()
            ),
            first_token_hit=self._hits.histogram(),
            first_token_miss=self._misses.histogram(),
            held_requests=held_requests,
            held_seconds=self.held_seconds,
            saved_seconds=self._saved_seconds,
            causes=self._analyst.causes(),
            tokens_by_capacity=self._analyst.tokens_by_capacity(),
        )
