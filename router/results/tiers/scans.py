"""Walks over what one shard holds: to purge it, to list it and to measure it."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from redis import RedisError

from router.results.config import Space
from router.results.entry import Entry
from router.results.tiers import commands
from router.results.tiers.backlog import Backlog
from router.results.tiers.link import Command, Replies
from router.results.tiers.record import decode
from router.results.tiers.shard import Shard
from router.results.tiers.waiting import in_slices, within

CHORE_SECONDS = 0.5
_RETRY_SECONDS = 1
_PAGE_KEYS = 64
_SAMPLED_KEYS = 500


class ShardAway(Exception):
    pass


async def records(shard: Shard) -> AsyncIterator[tuple[bytes, bytes, Entry | None]]:
    """Each name, its record, and its entry unless that is damaged. Raises ShardAway."""
    cursor, only = b"0", ("MATCH", commands.ENTRY_PREFIX + b"*", "TYPE", "string")
    while True:
        [(cursor, names)] = await _ask(shard, [("SCAN", cursor, "COUNT", _PAGE_KEYS, *only)])
        values = await _ask(shard, [("GET", name) for name in names])
        async for name, record in in_slices(zip(names, values, strict=True)):
            if record is not None:
                yield name, record, decode(record, commands.entry_key(name))
        if cursor == b"0":
            return


@dataclass(frozen=True)
class ShardPurge:
    shard: Shard
    backlog: Backlog

    async def purge(self, keep: Callable[[Entry], bool]) -> None:
        """Returns when it is done, or the shard is no longer one of the tier's."""
        while not self.shard.task.done():
            await self.backlog.purge(keep)
            try:
                async for name, record, entry in records(self.shard):
                    if entry is None or not keep(entry):
                        self.shard.chores.send([commands.delete(name, record)])
                await _ask(self.shard, [("PING",)])  # behind the deletions
            except ShardAway:
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                return


async def space(shard: Shard) -> Space | None:
    asked: list[Command] = [("INFO", "memory"), ("DBSIZE",), ("SCAN", 0, "COUNT", _SAMPLED_KEYS)]
    if shard.lookups.stalled:
        return None
    replies = await within(shard.chores.send(asked), CHORE_SECONDS)
    if replies is None or _refused(replies):
        return None
    info, keys, (cursor, names) = replies
    # Buckets are keys too. Beyond a few hundred keys, the entries' share is that of a sample.
    entries = sum(name.startswith(commands.ENTRY_PREFIX) for name in names)
    if cursor != b"0" and names:
        entries = round(keys * entries / len(names))
    sizes = dict(re.findall(rb"^(used_memory|maxmemory):(\d+)", info, re.MULTILINE))
    return Space(
        tier="redis",
        node=shard.node,
        entries=entries,
        used_bytes=int(sizes[b"used_memory"]),
        limit_bytes=int(sizes[b"maxmemory"]),
    )


async def _ask(shard: Shard, asked: list[Command]) -> Replies:
    replies = await shard.chores.send(asked) if shard.slots else None
    if replies is None or _refused(replies):
        raise ShardAway
    return replies


def _refused(replies: Replies) -> bool:
    return any(isinstance(reply, RedisError) for reply in replies)
