"""Calls the service's embedder, and remembers its recent vectors."""

import asyncio
import base64
import hashlib
import time
from collections.abc import Sequence

import cachetools
import msgspec
import numpy as np

from router.results.near.meaning import Vector
from router.routes import EMBEDDINGS_PATH
from router.upstream import PodFailure, Upstream

TIMEOUT_SECONDS = 3
REST_SECONDS = 5  # after a failure, in which requests are matched only by their text
# More would only queue, and each would wait for longer than a hit could save.
MOST_CALLS = 16


class NoVectors(Exception):
    """The embedder is away, is too busy, or refused the text."""


class _Item(msgspec.Struct):
    embedding: str


class _Items(msgspec.Struct):
    data: list[_Item]


class Embedder:
    def __init__(self, url: str, secret: str) -> None:
        self.url = url
        self._upstream = Upstream(url, secret)
        # By digest, so that no prompt is kept here.
        self._known: cachetools.LRUCache[bytes, Vector] = cachetools.LRUCache(2048)
        self._calls = 0
        self._rests_until = 0.0

    async def embed(self, tenant: str, texts: Sequence[str]) -> list[Vector]:
        names = [hashlib.sha256(msgspec.json.encode((tenant, text))).digest() for text in texts]
        vectors = {name: self._known[name] for name in names if name in self._known}
        if new := {n: text for n, text in zip(names, texts, strict=True) if n not in vectors}:
            vectors.update(zip(new, await self._call(list(new.values())), strict=True))
            self._known.update(vectors)
        return [vectors[name] for name in names]

    def close(self) -> None:
        self._upstream.close("it was replaced")

    async def _call(self, texts: list[str]) -> list[Vector]:
        if self._calls >= MOST_CALLS or time.monotonic() < self._rests_until:
            raise NoVectors
        request = msgspec.json.encode({"input": texts, "encoding_format": "base64"})
        self._calls += 1
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                status, reply = await self._upstream.fetch("POST", EMBEDDINGS_PATH, request)
        except (PodFailure, TimeoutError) as failure:
            self._rests_until = time.monotonic() + REST_SECONDS
            raise NoVectors from failure
        finally:
            self._calls -= 1
        if status != 200:
            raise NoVectors
        items = msgspec.json.decode(reply, type=_Items).data
        vectors = (np.frombuffer(base64.b64decode(item.embedding), np.float32) for item in items)
        return [vector / np.linalg.norm(vector) for vector in vectors]
