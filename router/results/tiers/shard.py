"""One Redis server: stays connected to it, probes it, and knows which hash slots it serves."""

import asyncio
import itertools
import logging
import time
from urllib.parse import urlsplit

from redis import RedisError
from redis.crc import REDIS_CLUSTER_HASH_SLOTS

from router.results.config import LONGEST_REDIS_TIMEOUT_MS
from router.results.tiers.link import Link, Replies
from router.results.tiers.tuning import Probes

logger = logging.getLogger(__name__)

PROBE_SECONDS = 0.25
AWAY_SECONDS = 5.0  # before it is a problem: a Redis may be starting, or its cluster forming
SILENT_PROBES = 12  # counted and not timed, since this process may be the one that stood still
_PROBES_BETWEEN_SLOT_CHECKS = 4
_CONNECT_SECONDS = 3


class Shard:
    def __init__(self, url: str, *, clustered: bool) -> None:
        self.node = urlsplit(url).netloc.rpartition("@")[2]
        self.lookups = Link()
        self.chores = Link()  # writes and scans, behind which no lookup should wait
        self.slots: list[range] = []  # none while it is away
        self.probes = Probes()
        self._url = url
        self._clustered = clustered
        self._well_at = time.monotonic()
        self._cause = ""
        self.task = asyncio.create_task(self._stay_connected())

    def problem(self) -> str | None:
        if self.slots or not self._cause or time.monotonic() - self._well_at < AWAY_SECONDS:
            return None
        return (
            f"The result cache's Redis at {self.node} is away ({self._cause}). Requests are "
            "served, from the other tiers or by the model."
        )

    async def _stay_connected(self) -> None:
        while True:
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    await self.chores.open(self._url)
                    await self.lookups.open(self._url)
                # Or a scan would count as a use of every entry. Before Redis 7.2 it does.
                self.chores.send([("CLIENT", "NO-TOUCH", "ON")])
                await self._probe()
            except OSError as error:
                self._lose(str(error).rstrip(".") or "it does not answer")
            finally:
                self.slots = []
                self.lookups.close()
                self.chores.close()
                self.lookups, self.chores = Link(), Link()
            await asyncio.sleep(PROBE_SECONDS)

    async def _probe(self) -> None:
        silent = 0
        for turn in itertools.count():
            if not self.slots or turn % _PROBES_BETWEEN_SLOT_CHECKS == 0:
                await self._check_slots()
            await asyncio.sleep(PROBE_SECONDS)
            if not (self.lookups.is_open and self.chores.is_open):
                raise ConnectionResetError("it closed the connection")
            silent = silent + 1 if self.lookups.stalled else 0
            if silent == SILENT_PROBES:
                raise TimeoutError
            prompt = await self.lookups.ask([("PING",)], LONGEST_REDIS_TIMEOUT_MS / 1000)
            self.probes = Probes(self.probes.sent + 1, self.probes.slow + (not prompt))

    async def _check_slots(self) -> None:
        """Each server speaks for itself, so its address need not be the one that others know."""
        if self.lookups.stalled:
            return
        slots = [range(REDIS_CLUSTER_HASH_SLOTS)]
        if self._clustered:
            commands = [("CLUSTER", about) for about in ("INFO", "MYID", "SLOTS")]
            if (replies := await self.lookups.ask(commands, 1)) is None:
                return
            slots = _own_slots(replies)
        self.slots = slots
        if not slots:
            self._lose("its cluster is not formed, or is down")
            return
        if self._cause:
            logger.info("The result cache's Redis at %s serves.", self.node)
        self._well_at, self._cause = time.monotonic(), ""

    def _lose(self, cause: str) -> None:
        if not self._cause:
            logger.warning("The result cache's Redis at %s is away: %s.", self.node, cause)
        self._cause = cause


def _own_slots(replies: Replies) -> list[range]:
    info, own_id, slots = replies
    if any(isinstance(reply, RedisError) for reply in replies) or b"cluster_state:ok" not in info:
        return []
    return [range(first, last + 1) for first, last, owner, *_ in slots if owner[2] == own_id]
