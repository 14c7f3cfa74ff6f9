"""Finds requests that may mean the same by their vectors, and verifies that they do."""

import functools
import hashlib
import math
from collections.abc import Awaitable, Callable, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from router.results.near.alignment import claims
from router.results.near.wording import read
from router.results.prose import LITERAL, is_verbatim

Vector = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Awaitable[list[Vector]]]

LONGEST_BYTES = 400  # about the 128 tokens that a sentence embedder reads
_BANDS = 16
_BAND_BITS = 12


class Meaning(msgspec.Struct, frozen=True, array_like=True):
    text: str
    vector: bytes  # a signed byte for each dimension


async def describe(text: str, embed: Embed) -> Meaning | None:
    """None for a text that cannot safely be matched by its meaning."""
    if len(text) > LONGEST_BYTES or len(text.encode(errors="replace")) > LONGEST_BYTES:
        return None
    if "```" in text or is_verbatim(LITERAL.sub("", text)) or not any(map(str.isalpha, text)):
        return None
    [vector] = await embed([text])
    return Meaning(text, np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8).tobytes())


def bands(meaning: Meaning) -> list[bytes]:
    """Texts at a cosine of 0.95 share one of these 99 times in 100, and at 0.9, 93 times."""
    vector = _vector(meaning)
    sides = (_planes(len(vector)) @ vector > 0).reshape(_BANDS, _BAND_BITS)
    return [bytes([band, *bits]) for band, bits in enumerate(np.packbits(sides, axis=1))]


async def similarity(
    asked: Meaning, stored: Meaning, threshold: float, embed: Embed
) -> float | None:
    """The cosine, if the answer to `stored` may be given to `asked`."""
    a, b = _vector(asked), _vector(stored)
    if len(a) != len(b):
        return None
    cosine = min(1.0, int(a @ b) / math.sqrt(int(a @ a) * int(b @ b)))
    if cosine < threshold or (open_claims := claims(read(asked.text), read(stored.text))) is None:
        return None
    phrases = sorted({phrase for claim in open_claims for phrase in (claim.one, claim.other)})
    vectors = dict(zip(phrases, await embed(phrases), strict=True)) if phrases else {}
    holds = all(vectors[claim.one] @ vectors[claim.other] >= claim.cosine for claim in open_claims)
    return cosine if holds else None


def _vector(meaning: Meaning) -> NDArray[np.int32]:
    return np.frombuffer(meaning.vector, np.int8).astype(np.int32)


@functools.cache
def _planes(dimensions: int) -> NDArray[np.int32]:
    """From a hash and in integers, since numpy's generators and rounding may change."""
    noise = hashlib.shake_256(b"keepwarm bands 1").digest(_BANDS * _BAND_BITS * dimensions)
    return (np.frombuffer(noise, np.uint8).astype(np.int32) % 2 * 2 - 1).reshape(-1, dimensions)
