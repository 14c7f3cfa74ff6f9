"""One request's search for an entry that means, or shows, the same."""

import contextlib
import hashlib
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from router.results.config import SemanticHit, Tier
from router.results.entry import Entry
from router.results.forms.replies import UNREADABLE
from router.results.inquiry import Inquiry
from router.results.keys import KEY_BYTES, needs_same_wording
from router.results.near import blanks, meaning, picture
from router.results.near.embedder import Embedder, NoVectors
from router.results.near.likeness import Likeness, decode_likeness
from router.results.policy import Policy
from router.results.tiers.store import Store
from router.results.work import in_thread, inline_if_small

CANDIDATES = 8


class NearHit(NamedTuple):
    entry: Entry
    tier: Tier
    semantic: SemanticHit | None  # None if only the images differ


class Search:
    """`buckets` and `likeness` go into the request's own entry, if it is computed after all."""

    def __init__(self, inquiry: Inquiry, policy: Policy, embedder: Embedder | None) -> None:
        self._inquiry, self._policy, self._embedder = inquiry, policy, embedder
        self._meaning: meaning.Meaning | None = None
        self._pictures: list[picture.Picture] = []
        self.buckets: tuple[bytes, ...] = ()
        self.likeness = b""

    async def describe(self, body: dict[str, Any]) -> None:
        inquiry, policy = self._inquiry, self._policy
        if inquiry.route.form not in ("chat", "messages"):
            return
        if await inline_if_small(inquiry.size, needs_same_wording, body):
            return
        try:
            messages = await self._describe_text(await self._describe_images(body))
        except UNREADABLE:
            return  # the engine will say what is wrong with it
        if self._meaning:
            bands = meaning.bands(self._meaning)
        elif self._pictures:
            bands = picture.bands(self._pictures[-1])
        else:
            return
        rest = body | {"messages": messages}
        context = await inline_if_small(
            inquiry.size, policy.keys.of, inquiry.tenant, inquiry.route, rest
        )
        context += policy.settings.embedder_id.encode() if self._meaning else b""
        self.buckets = tuple(hashlib.sha256(context + band).digest()[:KEY_BYTES] for band in bands)
        self.likeness = msgspec.msgpack.encode(Likeness(self._meaning, self._pictures))

    async def find(self, store: Store, usable: Callable[[Entry], bool]) -> NearHit | None:
        for entry, tier in await store.near(self.buckets, CANDIDATES) if self.buckets else ():
            with contextlib.suppress(NoVectors):
                # Checked again, because an invalidation may have come during the verification.
                if usable(entry) and (hit := await self._verify(entry, tier)) and usable(entry):
                    return hit
        return None

    async def _describe_images(self, body: dict[str, Any]) -> list[Any]:
        messages: list[Any] = body["messages"]
        # Those arguments change what the model sees, and rules cannot read a stored picture.
        unsafe = "media_io_kwargs" in body or self._policy.rules.digest
        if unsafe or self._policy.settings.image_distance is None:
            return messages
        rest, images = blanks.without_images(messages)
        for image in images:
            if (described := await in_thread(_described, image)) is None:
                self._pictures = []
                return messages
            self._pictures.append(described)
        return rest

    async def _describe_text(self, messages: list[Any]) -> list[Any]:
        if not (self._embedder and (split := blanks.without_last_text(messages))):
            return messages
        rest, text = split
        with contextlib.suppress(NoVectors):
            described = await meaning.describe(text, self._embed)
            # It would be stored, and shown in the console.
            if described and not self._policy.rules.found_in(text):
                self._meaning = described
                return rest
        return messages

    async def _verify(self, entry: Entry, tier: Tier) -> NearHit | None:
        stored, settings = decode_likeness(entry.likeness), self._policy.settings
        for asked, kept in zip(self._pictures, stored.pictures, strict=True):
            if await in_thread(picture.distance, asked, kept, settings.image_distance or 0) is None:
                return None
        if not (self._meaning and stored.meaning) or self._meaning.text == stored.meaning.text:
            return NearHit(entry, tier, None)
        score = await meaning.similarity(
            self._meaning, stored.meaning, settings.similarity, self._embed
        )
        if score is None:
            return None
        semantic = SemanticHit(
            at=time.time(),
            tenant=entry.tenant,
            key=entry.key.hex(),
            asked=self._meaning.text,
            matched=stored.meaning.text,
            similarity=score,
        )
        return NearHit(entry, tier, semantic)

    async def _embed(self, texts: Sequence[str]) -> list[meaning.Vector]:
        assert self._embedder
        return await self._embedder.embed(self._inquiry.tenant, texts)


def _described(image: str) -> picture.Picture | None:
    return picture.describe(blanks.image_bytes(image))
