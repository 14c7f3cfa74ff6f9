"""L2: one Redis, or a Redis Cluster. A shard that is away or stalled misses only its own keys."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from redis.crc import key_slot

from router.results.config import (
    GENERATION_KEY,
    GENERATION_MEMBER,
    LONGEST_REDIS_TIMEOUT_MS,
    Space,
    Tier,
)
from router.results.entry import Entry
from router.results.tiers import commands, scans
from router.results.tiers.backlog import Backlog
from router.results.tiers.link import Command
from router.results.tiers.record import decode
from router.results.tiers.shard import Shard
from router.results.tiers.tuning import Probes
from router.results.tiers.waiting import within

_BATCH_BYTES = 2**17
_BATCH_SECONDS = 0.002  # a write goes at once, unless another went as lately as this
_RETRY_SECONDS = 0.05


class RedisTier:
    name: Tier = "redis"

    def __init__(self) -> None:
        self.timeout_ms = LONGEST_REDIS_TIMEOUT_MS
        self.shards: list[Shard] = []
        self._urls: tuple[str, ...] = ()
        self._backlog = Backlog()
        self._writer = asyncio.create_task(self._keep_writing())

    def connect(self, urls: tuple[str, ...]) -> None:
        if urls != self._urls:
            for shard in self.shards:
                shard.task.cancel()
            self._urls = urls
            self.shards = [Shard(url, clustered=len(urls) > 1) for url in urls]
            if not urls:
                self._backlog.clear()

    @property
    def places(self) -> list[scans.ShardPurge]:
        return [scans.ShardPurge(shard, self._backlog) for shard in self.shards]

    def can_look_up(self, key: bytes) -> bool:
        shard = self._owner(commands.entry_name(key))
        return shard is not None and not shard.lookups.stalled

    async def get(self, key: bytes) -> Entry | None:
        name = commands.entry_name(key)
        return decode(await self._ask(name, ("GET", name)), key)

    async def get_many(self, keys: Sequence[bytes]) -> list[Entry]:
        records = await self._ask_each("GET", map(commands.entry_name, keys))
        found = (decode(records.get(commands.entry_name(key)), key) for key in keys)
        return [entry for entry in found if entry]

    async def holds(self, keys: Sequence[bytes]) -> set[bytes]:
        counts = await self._ask_each("EXISTS", map(commands.entry_name, keys))
        return {key for key in keys if counts.get(commands.entry_name(key)) == 1}

    async def neighbours(self, buckets: Sequence[bytes]) -> Counter[bytes]:
        members = await self._ask_each("ZREVRANGE", map(commands.bucket_name, buckets), 0, -1)
        return Counter(key for keys in members.values() if isinstance(keys, list) for key in keys)

    async def generation(self) -> int | None:
        name = GENERATION_KEY.encode()
        score = await self._ask(name, ("ZSCORE", name, GENERATION_MEMBER))
        return int(score) if isinstance(score, bytes) and score.isdigit() else None

    def write(self, entry: Entry, *, replace: bool) -> None:
        if self.shards:
            self._backlog.add(entry, replace)

    async def spaces(self) -> list[Space]:
        return [space for space in await asyncio.gather(*map(scans.space, self.shards)) if space]

    def take_probes(self) -> Probes:
        """Those of the slowest shard since the last call."""
        probes = [shard.probes for shard in self.shards]
        for shard in self.shards:
            shard.probes = Probes()
        return max(probes, key=lambda each: (each.slow, each.sent), default=Probes())

    def problems(self) -> list[str]:
        return [problem for shard in self.shards if (problem := shard.problem())]

    async def flush(self) -> None:
        await self._send_backlog()
        answering = [shard for shard in self.shards if not shard.lookups.stalled]
        pings = [shard.chores.send([("PING",)]) for shard in answering]
        await asyncio.gather(*(within(ping, scans.CHORE_SECONDS) for ping in pings))

    async def close(self) -> None:
        tasks = [self._writer, *(shard.task for shard in self.shards)]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=1)

    def _owner(self, name: bytes) -> Shard | None:
        slot = key_slot(name)
        for shard in self.shards:
            for slots in shard.slots:
                if slot in slots:
                    return shard
        return None

    async def _ask(self, name: bytes, command: Command) -> Any:
        shard = self._owner(name)
        replies = await shard.lookups.ask([command], self.timeout_ms / 1000) if shard else None
        return replies[0] if replies else None

    async def _ask_each(self, verb: str, names: Iterable[bytes], *rest: int) -> dict[bytes, Any]:
        by_shard: dict[Shard, list[bytes]] = defaultdict(list)
        for name in names:
            if shard := self._owner(name):
                by_shard[shard].append(name)
        answers: dict[bytes, Any] = {}

        async def ask(shard: Shard, own: list[bytes]) -> None:
            asked: list[Command] = [(verb, name, *rest) for name in own]
            if replies := await shard.lookups.ask(asked, self.timeout_ms / 1000):
                answers.update(zip(own, replies, strict=True))

        await asyncio.gather(*(ask(shard, own) for shard, own in by_shard.items()))
        return answers

    async def _keep_writing(self) -> None:
        while True:
            await self._backlog.filled.wait()
            await self._send_backlog()
            await asyncio.sleep(_RETRY_SECONDS if self._backlog else _BATCH_SECONDS)

    async def _send_backlog(self) -> None:
        """Writes wait while no shard serves. While some do, those for the others are dropped."""
        while any(shard.slots for shard in self.shards):
            by_shard: dict[Shard, list[Command]] = defaultdict(list)
            for write in self._backlog.take(_BATCH_BYTES):
                for name, command in commands.writes(write, time.time()):
                    if shard := self._owner(name):
                        by_shard[shard].append(command)
            for shard, batch in by_shard.items():
                shard.chores.send(batch)
            if not self._backlog:
                return
            await asyncio.sleep(0)
