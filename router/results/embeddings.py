"""The way through the cache of a call for embeddings: each input has an entry of its own."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Collection
from typing import Any

import msgspec

from router.http.exchange import JSON
from router.results import calls
from router.results.cache import Cache
from router.results.config import TIERS, Tier
from router.results.entry import Entry
from router.results.flight import Flight, Outcome
from router.results.forms.manner import Manner
from router.results.inquiry import Inquiry
from router.results.work import inline_if_small

MOST_INPUTS = 2048  # a longer list is cached as a whole
_LOOKUPS_AT_ONCE = 32

Input = str | list[int]


class _Item(msgspec.Struct):
    index: int
    embedding: msgspec.Raw
    object: str = "embedding"


class _Usage(msgspec.Struct):
    prompt_tokens: int


class _Reply(msgspec.Struct):
    data: list[_Item]
    usage: _Usage


def inputs_of(body: dict[str, Any]) -> list[Input] | None:
    """None for any other form of input, such as a chat."""
    given = None if "messages" in body else body.get("input")
    if type(given) is str or _is_tokens(given):
        return [given]  # type: ignore[list-item]
    if type(given) is not list or not 0 < len(given) <= MOST_INPUTS:
        return None
    return (
        given if all(type(each) is str for each in given) or all(map(_is_tokens, given)) else None
    )


def _is_tokens(value: object) -> bool:
    return type(value) is list and {*map(type, value)} == {int}


class Embeddings:
    def __init__(
        self, cache: Cache, inquiry: Inquiry, body: dict[str, Any], inputs: list[Input]
    ) -> None:
        self._cache, self._inquiry, self._body, self._inputs = cache, inquiry, body, inputs
        self._policy = cache.policy
        self._missing: dict[bytes, Input] = {}

    async def give(self) -> None:
        cache, inquiry = self._cache, self._inquiry
        keys = await cache.intake.bounded(
            inquiry.tenant, inquiry.size, inline_if_small, inquiry.size, self._keys
        )
        found = {} if inquiry.wants_new else await self._find(list(dict.fromkeys(keys)))
        sole_key = None if keys[1:] else keys[0]
        outcome = await self._compute_rest(keys, found, sole_key)
        if outcome and outcome.is_whole and found and not self._is_from_present_model(outcome):
            found = {}  # vectors of two models must not share a reply
            outcome = await self._compute_rest(keys, found, sole_key)
        if outcome and not outcome.is_whole:
            inquiry.exchange.respond(outcome.status, outcome.headers, outcome.body or b"")
            return
        now = time.time()
        for key in keys:
            if key in found:
                cache.use(*found[key], now)
        vectors = {key: (entry.body, entry.prompt_tokens) for key, (entry, _) in found.items()}
        if outcome:
            vectors |= self._vectors(outcome)
        else:
            entries = [entry for entry, _ in found.values()]
            inquiry.mark_hit(
                now - min(entry.stored_at for entry in entries),
                min(map(cache.policy.end_of, entries)) - now,
                sole_key,
                max((tier for _, tier in found.values()), key=TIERS.index),
            )
        headers = [JSON, *(outcome.pod_headers if outcome else ())]
        inquiry.exchange.respond(200, headers, self._reply([vectors[key] for key in keys]))

    def _is_from_present_model(self, outcome: Outcome) -> bool:
        return self._cache.policy.answers_of(outcome.pod) == self._policy.settings.answers

    def _keys(self) -> list[bytes]:
        key = self._policy.keys.for_inputs(self._inquiry.tenant, self._inquiry.route, self._body)
        # Under a name of its own, or it would be the key of a whole reply to the same input.
        return [key({"one input": each}) for each in self._inputs]

    async def _find(self, keys: list[bytes]) -> dict[bytes, tuple[Entry, Tier]]:
        cache, inquiry = self._cache, self._inquiry
        if not keys[1:]:
            results = [await cache.find(inquiry, keys[0])]
        else:
            results = []
            for start in range(0, len(keys), _LOOKUPS_AT_ONCE):
                some = keys[start : start + _LOOKUPS_AT_ONCE]
                results += await asyncio.gather(*(cache.find(inquiry, key) for key in some))
        return {key: found for key, found in zip(keys, results, strict=True) if found}

    async def _compute_rest(
        self, keys: list[bytes], found: Collection[bytes], sole_key: bytes | None
    ) -> Outcome | None:
        cache, inquiry = self._cache, self._inquiry
        pairs = zip(keys, self._inputs, strict=True)
        self._missing = {key: each for key, each in pairs if key not in found}
        if not self._missing:
            return None
        why = "request" if inquiry.wants_new else "partial" if found else "miss"
        inquiry.mark_forwarded(why, sole_key)
        key = hashlib.sha256(b"".join(self._missing)).digest()
        if outcome := await calls.join(cache, inquiry, key, Manner()):
            cache.ledger.count_shared(inquiry.tenant, len(self._missing), outcome.tokens)
            return outcome
        cache.ledger.tenants[inquiry.tenant].missed += len(self._missing)
        body = self._body | {"input": list(self._missing.values())}
        shared_as = key if inquiry.may_store else None
        outcome = await calls.lead(
            cache, inquiry, self._policy, shared_as, body, Manner(), self._settle
        )
        if outcome.stored:
            inquiry.mark_stored()
        return outcome

    async def _settle(self, flight: Flight, outcome: Outcome) -> None:
        vectors = self._vectors(outcome)
        outcome.tokens = sum(tokens for _, tokens in vectors.values()), 0
        if self._inquiry.may_store:
            for key, (vector, tokens) in vectors.items():
                outcome.stored |= self._cache.keep(
                    self._inquiry, flight, self._policy, key=key, body=vector, prompt_tokens=tokens
                )

    def _vectors(self, outcome: Outcome) -> dict[bytes, tuple[bytes, int]]:
        """The engine counts only a call's tokens, so each input is given a share by its length."""
        reply = msgspec.json.decode(outcome.body or b"", type=_Reply)
        items = sorted(reply.data, key=lambda item: item.index)
        tokens = reply.usage.prompt_tokens
        length = sum(len(each) + 1 for each in self._missing.values())
        vectors = {}
        for (key, each), item in zip(self._missing.items(), items, strict=True):
            share = round(tokens * (len(each) + 1) / length)
            tokens, length = tokens - share, length - len(each) - 1
            vectors[key] = bytes(item.embedding), share
        return vectors

    def _reply(self, vectors: list[tuple[bytes, int]]) -> bytes:
        tokens = sum(count for _, count in vectors)
        reply = {
            "id": f"embd-{secrets.token_hex(8)}",
            "object": "list",
            "created": int(time.time()),
            "model": self._policy.snapshot.model_names[0],
            "data": [_Item(index, msgspec.Raw(data)) for index, (data, _) in enumerate(vectors)],
            "usage": {"prompt_tokens": tokens, "total_tokens": tokens, "completion_tokens": 0},
        }
        return msgspec.json.encode(reply)
