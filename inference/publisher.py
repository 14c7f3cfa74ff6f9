"""Keeps Redis' copy of a pod's index up to date, from a thread of its own."""

import itertools
import logging
import threading
import time
from collections.abc import Iterable
from typing import cast

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from inference.index import (
    CHANGES_CHANNEL,
    EXPIRY_SECONDS,
    HEARTBEAT_SECONDS,
    PODS_KEY,
    TIERS,
    Change,
    PodRecord,
    Tier,
    blocks_key,
)

logger = logging.getLogger(__name__)

REDIS_TIMEOUT_SECONDS = 2.0
_IDS_PER_COMMAND = 10_000

Blocks = dict[Tier, set[bytes]]


def connect(redis_url: str, timeout_seconds: float) -> redis.Redis:
    """A client that fails at once, since its callers all have something better to do than wait."""
    return redis.Redis.from_url(
        redis_url,
        socket_timeout=timeout_seconds,
        socket_connect_timeout=timeout_seconds,
        retry=Retry(NoBackoff(), 0),
    )


def _no_blocks() -> Blocks:
    return {tier: set() for tier in TIERS}


class Publisher:
    """`add`, `remove` and `clear` take block ids, never wait for Redis, and suit any thread.

    It keeps what the pod holds and how that differs from what Redis was told, not a queue of
    events, so its memory is bounded by the size of the caches however long Redis is away.
    """

    def __init__(self, redis_url: str, record: PodRecord) -> None:
        self._redis = connect(redis_url, REDIS_TIMEOUT_SECONDS)
        self._redis_url = redis_url
        self._record = record
        self._lock = threading.Lock()
        self._held = _no_blocks()
        self._added = _no_blocks()
        self._removed = _no_blocks()
        self._wake = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="index-publisher", daemon=True)
        self._thread.start()

    def add(self, tier: Tier, block_ids: Iterable[bytes]) -> None:
        with self._lock:
            new = set(block_ids) - self._held[tier]
            self._held[tier] |= new
            self._added[tier] |= new - self._removed[tier]
            self._removed[tier] -= new
        if new:
            self._wake.set()

    def remove(self, tier: Tier, block_ids: Iterable[bytes]) -> None:
        with self._lock:
            gone = self._held[tier].intersection(block_ids)
            self._held[tier] -= gone
            self._removed[tier] |= gone - self._added[tier]
            self._added[tier] -= gone
        if gone:
            self._wake.set()

    def clear(self, tier: Tier) -> None:
        self.remove(tier, self._held[tier])

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join()
        withdraw(self._redis_url, self._record.incarnation)

    def _run(self) -> None:
        in_step = False
        reachable = True
        while not self._closing:
            self._wake.clear()
            try:
                in_step = (in_step and self._publish(anew=False)) or self._publish(anew=True)
            except redis.RedisError as error:
                if reachable:
                    logger.warning("Cannot publish the index, and will keep trying: %s", error)
                in_step = reachable = False
                # Changes must not hurry the next try.
                time.sleep(HEARTBEAT_SECONDS / 2)
                continue
            if not reachable:
                logger.info("The index is published again.")
            reachable = True
            self._wake.wait(HEARTBEAT_SECONDS)
        self._redis.close()

    def _publish(self, *, anew: bool) -> bool:
        """Sends one transaction, and says whether Redis then agrees with the pod."""
        with self._lock:
            added, removed = self._added, self._removed
            self._added, self._removed = _no_blocks(), _no_blocks()
            if anew:
                added, removed = {t: ids.copy() for t, ids in self._held.items()}, _no_blocks()
            sizes = [len(self._held[tier]) for tier in TIERS]

        incarnation = self._record.incarnation
        before = msgspec.msgpack.encode(self._record)
        step = 2 if anew else int(any(added.values()) or any(removed.values()))
        self._record = msgspec.structs.replace(self._record, sequence=self._record.sequence + step)

        transaction = self._redis.pipeline()
        transaction.hget(PODS_KEY, incarnation)
        for tier in TIERS:
            key = blocks_key(incarnation, tier)
            if anew:
                transaction.unlink(key)
            for ids in itertools.batched(removed[tier], _IDS_PER_COMMAND):
                transaction.srem(key, *ids)
            for ids in itertools.batched(added[tier], _IDS_PER_COMMAND):
                transaction.sadd(key, *ids)
            transaction.expire(key, EXPIRY_SECONDS)
        self._write_record(transaction)
        if step:
            self._announce(transaction, *(({}, {}) if anew else (added, removed)))
        for tier in TIERS:
            transaction.scard(blocks_key(incarnation, tier))
        replies = transaction.execute()
        return anew or (replies[0] == before and replies[-len(TIERS) :] == sizes)

    def _write_record(self, transaction: redis.client.Pipeline) -> None:
        incarnation = self._record.incarnation
        transaction.hset(PODS_KEY, mapping={incarnation: msgspec.msgpack.encode(self._record)})
        transaction.hexpire(PODS_KEY, EXPIRY_SECONDS, incarnation)

    def _announce(self, transaction: redis.client.Pipeline, added: Blocks, removed: Blocks) -> None:
        change = Change(
            incarnation=self._record.incarnation,
            sequence=self._record.sequence,
            added={tier: list(ids) for tier, ids in added.items() if ids},
            removed={tier: list(ids) for tier, ids in removed.items() if ids},
        )
        transaction.publish(CHANGES_CHANNEL, msgspec.msgpack.encode(change))


def withdraw(redis_url: str, incarnation: str) -> None:
    """Takes a life that has ended out of the index. If Redis is away, its entries expire."""
    try:
        with connect(redis_url, REDIS_TIMEOUT_SECONDS) as index:
            record = cast(bytes | None, index.hget(PODS_KEY, incarnation))
            last = msgspec.msgpack.decode(record, type=PodRecord).sequence if record else 0
            transaction = index.pipeline()
            transaction.hdel(PODS_KEY, incarnation)
            transaction.unlink(*(blocks_key(incarnation, tier) for tier in TIERS))
            # The gap sends readers to the sets, where they find nothing.
            change = Change(incarnation, last + 2, {}, {})
            transaction.publish(CHANGES_CHANNEL, msgspec.msgpack.encode(change))
            transaction.execute()
    except redis.RedisError as error:
        logger.warning("Cannot withdraw from the index, so the entries will expire: %s", error)
