"""Warm hand-off: a pod takes blocks from its peers before any request asks for them.

It runs on a thread of its own. Whatever fails is left out, since it can still be computed.
"""

import logging
import math
import time
from collections.abc import Iterable, Sequence
from typing import Protocol

import redis

from inference.index import Bequest, PodRecord
from inference.peers.finder import Finder
from inference.peers.inventory import inventory
from inference.peers.pool import HostPool, Stock
from inference.peers.pull import pull
from inference.peers.wire import BrokenExchange, Credentials

logger = logging.getLogger(__name__)

SECONDS = 60
# The rest of a new pod's cache is left for what a leaving pod will give it.
_WARM_SHARE = 0.5
# A request for a block that is on its way waits for the whole batch.
_BATCH_BYTES = 256 * 2**20
_BATCH_SHARE = 0.25

Offer = tuple[Stock, PodRecord | None]  # from no peer if it is here already


class Shelves(Protocol):
    """The host cache's bookkeeping."""

    def reserve(self, keys: Sequence[bytes]) -> list[tuple[bytes, int]]:
        """A slot for each key that is missing, evicting others. Nothing if there is no room."""

    def settle(self, arrived: Sequence[bytes], failed: Sequence[bytes]) -> None: ...

    def rank(self, keys: Sequence[bytes]) -> None:
        """Puts these ahead of all other blocks, the first to be evicted last."""


class HandOff:
    """For one use, which ends within SECONDS. Each way says how many blocks it took."""

    def __init__(
        self, pool: HostPool, shelves: Shelves, finder: Finder, credentials: Credentials
    ) -> None:
        self._pool = pool
        self._shelves = shelves
        self._finder = finder
        self._credentials = credentials
        self._deadline = time.monotonic() + SECONDS

    def warm_up(self) -> int:
        """Copies the blocks that peers have served more than once, the last used first."""
        hot = [
            (stock, peer)
            for peer in self._peers()
            for stock in self._inventory(peer)
            if stock.uses > 1
        ]
        room = int(self._pool.capacity * _WARM_SHARE)
        # Until they are used here they are spare copies, which make way for anything else.
        return self._take(
            [(s._replace(idle_seconds=math.inf), peer) for s, peer in _freshest(hot, room)]
        )

    def inherit(self, bequest: Bequest) -> int:
        """Takes what no pod that stays holds, where it was used later than what it pushes out."""
        peers = self._peers()
        giver = next((peer for peer in peers if peer.incarnation == bequest.giver), None)
        if not giver or not (offered := self._inventory(giver)):
            return 0
        staying = [peer for peer in peers if peer is not giver and peer.name not in bequest.leaving]
        try:
            safe = self._finder.held_by(staying, [stock.key for stock in offered])
        except redis.RedisError:
            safe = set()
        # Spare copies here and elsewhere must not each count on the other.
        safe = {key for key in safe if key not in self._pool}
        offers: list[Offer] = [(stock, giver) for stock in offered if stock.key not in safe]
        offers += [(stock, None) for stock in self._pool.inventory()]
        return self._take(_freshest(offers, self._pool.capacity))

    def _peers(self) -> list[PodRecord]:
        try:
            return self._finder.peers()
        except redis.RedisError as error:
            logger.warning("Cannot look for peers, so nothing is taken from them: %s", error)
            return []

    def _inventory(self, peer: PodRecord) -> list[Stock]:
        try:
            return inventory(
                peer.address, self._credentials, self._pool.block_bytes, self._checked_deadline()
            )
        except (OSError, BrokenExchange) as error:
            logger.warning("%s did not say what it holds: %s", peer.name, error)
            return []

    def _take(self, keep: Sequence[Offer]) -> int:
        order = [stock.key for stock, _ in keep]
        self._shelves.rank(order)
        wanted: dict[PodRecord, list[bytes]] = {}
        for stock, peer in keep:
            if peer and stock.key not in self._pool:
                wanted.setdefault(peer, []).append(stock.key)
        taken = {key for peer, keys in wanted.items() for key in self._take_from(peer, keys)}
        self._pool.restock([stock for stock, peer in keep if peer], unused=taken)
        self._shelves.rank(order)
        return len(taken)

    def _take_from(self, peer: PodRecord, keys: Sequence[bytes]) -> list[bytes]:
        pool = self._pool
        size = max(1, min(_BATCH_BYTES // pool.block_bytes, int(pool.capacity * _BATCH_SHARE)))
        taken = []
        try:
            for start in range(0, len(keys), size):
                taken += self._take_batch(peer, keys[start : start + size])
        except (OSError, BrokenExchange) as error:
            logger.warning("The hand-off from %s ended early: %s", peer.name, error)
        return taken

    def _take_batch(self, peer: PodRecord, keys: Sequence[bytes]) -> list[bytes]:
        deadline = self._checked_deadline()
        slots = self._shelves.reserve(keys)
        reserved, arrived = [key for key, _ in slots], 0
        try:
            if slots:
                arrived = pull(peer.address, self._credentials, self._pool, slots, deadline)
        finally:
            self._shelves.settle(reserved[:arrived], reserved[arrived:])
        return reserved[:arrived]

    def _checked_deadline(self) -> float:
        if time.monotonic() > self._deadline:
            raise TimeoutError(f"it took over {SECONDS} s")
        return self._deadline


def _freshest(offers: Iterable[Offer], most: int) -> list[Offer]:
    """Each block once. A prefix's head is used whenever its tail is, so it stays ahead of it."""
    best: dict[bytes, Offer] = {}
    for offer in sorted(offers, key=lambda offer: offer[0].idle_seconds):
        best.setdefault(offer[0].key, offer)
    return list(best.values())[:most]
