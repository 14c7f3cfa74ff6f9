"""Hashes that recognise a passage wherever it stands, and a fixed room to remember hashes in."""

from collections.abc import Sequence

import numpy as np
import xxhash
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

WIDTH = 32  # tokens: longer than a template's own phrases
_ONE_IN = 16
_CHOOSING_BITS = (_ONE_IN - 1) << 28  # which a Memory uses for nothing
_MIXER, _BASE = 0x9E3779B97F4A7C15, 0xD1342543DE82EF95


def windows(tokens: Sequence[int], width: int, salt: str = "") -> Hashes:
    """A hash of the `width` tokens from each position. `width` is a power of two."""
    seed = np.uint64(xxhash.xxh3_64_intdigest(salt.encode()))
    hashes = _mixed(np.array(tokens, dtype=np.uint64) ^ seed)
    span = 1
    while span < width:
        hashes = hashes[:-span] * np.uint64(pow(_BASE, span, 2**64)) + hashes[span:]
        span *= 2
    return _mixed(hashes)


def fingerprints(tokens: Sequence[int], salt: str) -> tuple[NDArray[np.intp], Hashes]:
    """Some windows and their positions. Content picks them, so a shifted text has the same."""
    hashes = windows(tokens, WIDTH, salt)
    places = np.flatnonzero(hashes & _CHOOSING_BITS == 0)
    return places, hashes[places]


def as_hashes(block_ids: Sequence[bytes]) -> Hashes:
    return np.frombuffer(b"".join(block_ids), dtype="<u8")


def _mixed(values: Hashes) -> Hashes:
    values = values * np.uint64(_MIXER)
    return values ^ values >> np.uint64(32)


class Memory:
    """Each hash has one slot, and a newer one takes it over. Four bytes a slot."""

    def __init__(self, slots: int) -> None:
        # Not np.zeros, whose pages are taken on first use: that would look like a leak for an hour.
        self._checks = np.full(slots, 0, dtype=np.uint32)
        self._slot_bits = slots - 1

    def add(self, hashes: Hashes) -> None:
        self._checks[hashes & self._slot_bits] = hashes >> 32

    def find(self, hashes: Hashes) -> NDArray[np.intp]:
        """The positions of those that it has."""
        return np.flatnonzero(self._checks[hashes & self._slot_bits] == hashes >> 32)
