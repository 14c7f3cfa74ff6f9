"""Keeps the block table equal to the index in Redis, away from the requests.

Only incarnations that pods themselves have reported are followed. While Redis is away, the table
keeps what it last knew.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

import msgspec
from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.client import PubSub
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from inference.index import (
    CHANGES_CHANNEL,
    HEARTBEAT_SECONDS,
    PODS_KEY,
    TIERS,
    Change,
    PodRecord,
    blocks_key,
)
from router.blocks import BlockTable

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 2
RETRY_SECONDS = 0.25
UNLISTED_SECONDS = 3 * HEARTBEAT_SECONDS
_IDS_PER_STEP = 2000

_decode_change = msgspec.msgpack.Decoder(Change).decode
_decode_record = msgspec.msgpack.Decoder(PodRecord).decode


class Copy:
    """What the router knows of the blocks of one life of a pod."""

    def __init__(self, table: BlockTable) -> None:
        self.holdings = table.enrol()
        self.sequence: int | None = None  # None when it must be loaded again
        self.announced = 0  # the sequence in its record, a heartbeat ago
        self.backlog: list[Change] | None = None  # what arrives during a load
        self.listed_at = time.monotonic()
        self.unlisted = False  # Redis has had no record of it for a while
        self.loaded = asyncio.Event()  # or found impossible to load for now


class Mirror:
    def __init__(self, on_change: Callable[[], None], on_lost: Callable[[bytes], None]) -> None:
        self._on_change = on_change
        self.table = BlockTable(on_lost)
        self.problem: str | None = None
        self._copies: dict[str, Copy] = {}
        self._wake = asyncio.Event()
        self._url: str | None = None
        self._task: asyncio.Task[None] | None = None

    def connect(self, url: str | None) -> None:
        """Raises ValueError, and changes nothing, if the URL is not valid."""
        if url == self._url:
            return
        redis = redis_client(url) if url else None
        if self._task:
            self._task.cancel()
        self._url, self.problem = url, None
        self._task = asyncio.create_task(self._run(redis)) if redis else None

    def follow(self, incarnation: str) -> Copy:
        copy = self._copies[incarnation] = Copy(self.table)
        if self.problem:
            copy.loaded.set()
        self._wake.set()
        return copy

    def forget(self, copy: Copy) -> None:
        self._copies = {key: other for key, other in self._copies.items() if other is not copy}
        self.table.retire(copy.holdings)

    async def _run(self, redis: Redis) -> None:
        async with redis:
            while True:
                try:
                    await self._stay_in_step(redis)
                except* (RedisError, OSError, msgspec.DecodeError) as errors:
                    self._lose(errors.exceptions[0])
                await asyncio.sleep(RETRY_SECONDS)

    def _lose(self, error: BaseException) -> None:
        if not self.problem:
            logger.warning("Cannot read the index from Redis, and will keep trying: %r", error)
        self.problem = (
            "The router cannot reach Redis. Requests are served, but routed by an index that is "
            "growing old, and pods cannot pull from each other."
        )
        for copy in self._copies.values():
            copy.loaded.set()

    async def _stay_in_step(self, redis: Redis) -> None:
        async with redis.pubsub() as changes:
            await changes.subscribe(CHANGES_CHANNEL)
            # A load that began before the subscription took hold could miss a change.
            if not await changes.get_message(timeout=TIMEOUT_SECONDS):
                raise TimeoutError("Redis did not confirm the subscription.")
            for copy in self._copies.values():
                copy.sequence, copy.listed_at = None, time.monotonic()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._listen(changes))
                tasks.create_task(self._check(redis))

    async def _listen(self, changes: PubSub) -> None:
        while True:
            message = await changes.get_message(timeout=HEARTBEAT_SECONDS)
            if message and message["type"] == "message":
                change = _decode_change(message["data"])
                if copy := self._copies.get(change.incarnation):
                    self._apply(copy, change)
                    self._on_change()
                await asyncio.sleep(0)  # reading from a full buffer would never yield

    def _apply(self, copy: Copy, change: Change) -> None:
        if copy.backlog is not None:
            copy.backlog.append(change)
        elif copy.sequence is None or change.sequence > copy.sequence + 1:
            copy.sequence = None
            self._wake.set()
        elif change.sequence > copy.sequence:
            for tier, block_ids in change.removed.items():
                self.table.remove(copy.holdings, tier, block_ids)
            for tier, block_ids in change.added.items():
                self.table.add(copy.holdings, tier, block_ids)
            copy.sequence = change.sequence

    async def _check(self, redis: Redis) -> None:
        """Loads what is missing or behind. Its calls are also what finds a frozen Redis."""
        while True:
            self._wake.clear()
            records: Any = await redis.hgetall(PODS_KEY)
            if self.problem:
                logger.info("Redis answers again.")
            self.problem = None
            for incarnation, copy in list(self._copies.items()):
                if encoded := records.get(incarnation.encode()):
                    sequence = _decode_record(encoded).sequence
                    if copy.sequence is None or copy.sequence < copy.announced:
                        await self._load(redis, incarnation, copy)
                    copy.announced, copy.listed_at = sequence, time.monotonic()
                copy.unlisted = time.monotonic() - copy.listed_at > UNLISTED_SECONDS
                copy.loaded.set()
            timer = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._wake.set)
            await self._wake.wait()
            timer.cancel()

    async def _load(self, redis: Redis, incarnation: str, copy: Copy) -> None:
        """Scans the sets as they change, then replays those changes, which is harmless twice."""
        spare = self.table.enrol()
        backlog = copy.backlog = []
        try:
            encoded: Any = await redis.hget(PODS_KEY, incarnation)
            for tier in TIERS:
                key, cursor = blocks_key(incarnation, tier), None
                while cursor != 0:
                    page: Any = await redis.sscan(key, cursor or 0, count=_IDS_PER_STEP)
                    cursor, block_ids = page
                    self.table.add(spare, tier, block_ids)
            if not encoded or self._copies.get(incarnation) is not copy:
                return
            copy.holdings, spare = spare, copy.holdings
            copy.sequence = _decode_record(encoded).sequence
        finally:
            self.table.retire(spare)
            copy.backlog = None
        for change in backlog:
            self._apply(copy, change)


def redis_client(url: str) -> Redis:
    client: Redis = Redis.from_url(
        url,
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=TIMEOUT_SECONDS,
        retry=Retry(NoBackoff(), 0),
    )
    return client
