"""The way through the cache of a request that has one answer: all but a list of embeddings."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from router.errors import Refusal
from router.results import calls
from router.results.cache import Cache
from router.results.flight import Flight, Outcome
from router.results.forms.manner import Manner
from router.results.forms.replies import UNREADABLE, is_finished, send_whole, token_counts
from router.results.inquiry import Inquiry
from router.results.near.search import Search
from router.results.sensitive import OverBudgetError
from router.results.work import in_thread, inline_if_small
from router.routes import EMBEDDINGS_PATH

_USAGE_TOO = {"include_usage": True, "continuous_usage_stats": False}
_UNMASKABLE = (
    "The answer is withheld, since it could not be searched for sensitive data in time. "
    "Simplify the service's patterns, or ask for a shorter answer."
)


class Answer:
    def __init__(
        self, cache: Cache, inquiry: Inquiry, body: dict[str, Any], manner: Manner, *, sampled: bool
    ) -> None:
        self._cache, self._inquiry, self._body, self._manner = cache, inquiry, body, manner
        self._sampled = sampled
        self._policy = cache.policy
        self._search = Search(inquiry, self._policy, cache.embedder)
        self._key: bytes | None = None  # stays None if the answer is not to be stored

    async def give(self, *, cached: bool) -> None:
        """An answer that is not `cached` comes this way only to be masked."""
        cache, inquiry = self._cache, self._inquiry
        if cached:
            key = await self._bounded(self._make_key)
            if await self._reuse(key):
                return
            cache.ledger.tenants[inquiry.tenant].missed += 1
            self._key = key if inquiry.may_store else None
        if self._policy.rules.masks:
            # A value may be spread over any number of chunks, so the answer must be seen whole.
            self._body.pop("stream", None)
            self._body.pop("stream_options", None)
        elif self._manner.streamed and not self._manner.final_usage:
            self._body["stream_options"] = (self._body.get("stream_options") or {}) | _USAGE_TOO
        outcome = await calls.lead(
            cache, inquiry, self._policy, self._key, self._body, self._manner, self._settle
        )
        if outcome.stored:
            inquiry.mark_stored()
        self._send(outcome)

    async def _reuse(self, key: bytes) -> bool:
        cache, inquiry, settings = self._cache, self._inquiry, self._policy.settings
        if await self._reuse_same(key):
            return True
        if not (cache.embedder or settings.image_distance is not None):
            return False
        await self._bounded(lambda: self._search.describe(self._body))
        if inquiry.wants_new or not self._search.buckets:
            return False
        near = await self._search.find(cache.store, lambda entry: cache.is_usable(inquiry, entry))
        if not near:
            return await self._reuse_same(key)  # which may have come during the search
        if near.semantic:
            cache.ledger.semantic_hits.append(near.semantic)
        detail = (
            "semantic" if near.semantic else near.tier if near.entry.key == key else "perceptual"
        )
        cache.serve(inquiry, self._manner, near.entry, near.tier, detail)
        return True

    async def _reuse_same(self, key: bytes) -> bool:
        cache, inquiry, manner = self._cache, self._inquiry, self._manner
        inquiry.mark_forwarded("request" if inquiry.wants_new else "miss", key)
        if inquiry.wants_new:
            return False
        if found := await cache.find(inquiry, key):
            entry, tier = found
            cache.serve(inquiry, manner, entry, tier, tier)
            cache.remember(inquiry, key, manner, self._policy)
            return True
        if outcome := await calls.join(cache, inquiry, key, manner):
            cache.ledger.count_shared(inquiry.tenant, 1, outcome.tokens)
            self._send(outcome)
        return outcome is not None

    async def _settle(self, flight: Flight, outcome: Outcome) -> None:
        route, rules = self._inquiry.route, self._policy.rules
        assert outcome.body
        try:
            reply = msgspec.json.decode(outcome.body, type=dict[str, Any])
            outcome.tokens, finished = token_counts(reply), is_finished(route, reply)
            masked = None
            if rules.digest and route.path != EMBEDDINGS_PATH:
                slow = self._policy.is_slow_to_check(outcome.body)
                masked = await in_thread(rules.masked, reply) if slow else rules.masked(reply)
        except (*UNREADABLE, OverBudgetError) as error:
            if rules.masks:
                raise Refusal(502, _UNMASKABLE) from error
            return
        if masked is not None:
            if not rules.masks:
                return
            outcome.body = msgspec.json.encode(masked)
        outcome.stored = bool(self._key and finished) and self._cache.keep(
            self._inquiry,
            flight,
            self._policy,
            key=self._key,
            body=outcome.body,
            sampled=self._sampled,
            masked=masked is not None,
            prompt_tokens=outcome.tokens[0],
            answer_tokens=outcome.tokens[1],
            buckets=self._search.buckets,
            likeness=self._search.likeness,
        )

    def _send(self, outcome: Outcome) -> None:
        exchange = self._inquiry.exchange
        if exchange.answered:
            return
        assert outcome.body is not None
        if outcome.status == 200 and self._manner.streamed:
            send_whole(
                exchange, self._inquiry.route, self._manner, outcome.body, outcome.pod_headers
            )
        else:
            exchange.respond(outcome.status, outcome.whole_headers, outcome.body)

    def _make_key(self) -> Awaitable[bytes]:
        inquiry = self._inquiry
        return inline_if_small(
            inquiry.size, self._policy.keys.of, inquiry.tenant, inquiry.route, self._body
        )

    def _bounded[Result](self, work: Callable[[], Awaitable[Result]]) -> Awaitable[Result]:
        return self._cache.intake.bounded(self._inquiry.tenant, self._inquiry.size, work)
