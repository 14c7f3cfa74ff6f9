"""L3: a folder on disk, read by one thread and written in batches by another."""

import asyncio
import logging
import math
import socket
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from pathlib import Path

from router.results.config import Space, Tier
from router.results.entry import Entry
from router.results.tiers.backlog import Backlog
from router.results.tiers.database import Database
from router.results.tiers.folder import Folder, is_damage
from router.results.tiers.waiting import SLICE_SECONDS, within
from router.results.tiers.worker import Worker

logger = logging.getLogger(__name__)

TIDY_SECONDS = 1.0
PROBLEM_SECONDS = 30.0  # for which a failure is shown
_BATCH_SECONDS = 0.1
LOOKUP_SECONDS = 0.25
_NEIGHBOURS = 128


class DiskTier:
    name: Tier = "disk"

    def __init__(self, path: Path | None) -> None:
        self._folder = Folder(path) if path else None
        self._backlog = Backlog()
        self._tried = threading.Event()  # to open the file, which the first lookups wait for
        self._problem = ""
        self._problem_until = 0.0
        self._reader = Worker("disk-reader", self._fail)
        self._writer = Worker("disk-writer", self._fail)
        self._tasks = [asyncio.create_task(job) for job in (self._write(), self._tidy())]

    @property
    def _in_use(self) -> Folder | None:
        return self._folder if self._folder and self._folder.limit_bytes else None

    def resize(self, limit_bytes: int) -> None:
        if self._folder:
            self._folder.limit_bytes = limit_bytes
        if not limit_bytes:
            self._backlog.clear()

    def can_look_up(self, key: bytes) -> bool:
        return self._in_use is not None and not self._reader.stalled

    async def get(self, key: bytes) -> Entry | None:
        found = await self._read(lambda database: database.get([key]))
        return found[0] if found else None

    async def get_many(self, keys: Sequence[bytes]) -> list[Entry]:
        return await self._read(lambda database: database.get(keys)) or []

    async def neighbours(self, buckets: Sequence[bytes]) -> Counter[bytes]:
        return Counter(await self._read(lambda database: database.neighbours(buckets, _NEIGHBOURS)))

    async def last_used(self) -> AsyncIterator[Entry]:
        place: tuple[float, int] | None = (math.inf, 0)
        while place and (page := await self._read(partial(Database.last_used, before=place))):
            entries, place = page
            for entry in entries:
                yield entry

    def write(self, entry: Entry, *, replace: bool) -> None:
        if self._in_use:
            self._backlog.add(entry, replace)

    async def purge(self, keep: Callable[[Entry], bool]) -> None:
        await self._backlog.purge(keep)
        place, done = 0, False
        while not done and (folder := self._in_use):
            reached = await self._writer.run(partial(folder.purge, keep, place))
            place, done = reached or (0, False)
            await asyncio.sleep(5 * SLICE_SECONDS if reached else TIDY_SECONDS)

    def spaces(self) -> list[Space]:
        if not (folder := self._in_use) or not folder.is_open:
            return []
        space = Space(
            tier="disk",
            node=socket.gethostname(),
            entries=folder.entries,
            used_bytes=folder.used_bytes,
            limit_bytes=folder.limit_bytes,
        )
        return [space]

    def problems(self) -> list[str]:
        return [self._problem] if self._in_use and time.monotonic() < self._problem_until else []

    async def flush(self) -> None:
        """Returns when this and every earlier batch has been written, or has failed."""
        while (folder := self._in_use) and (batch := self._backlog.take(folder.step_bytes)):
            await self._writer.run(partial(folder.write, batch))
        if self._in_use:
            await self._writer.run(lambda: None)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._tried.set()
        if folder := self._folder:
            await within(self._reader.run(folder.close_reader), LOOKUP_SECONDS)
            await within(self._writer.run(folder.close_writer), 1)
        self._folder = None
        self._reader.stop()
        self._writer.stop()

    async def _read[T](self, query: Callable[[Database], T]) -> T | None:
        if not (folder := self._in_use):
            return None

        def read() -> T | None:
            self._tried.wait()
            return folder.read(query)

        return await self._reader.ask(read, LOOKUP_SECONDS)

    async def _write(self) -> None:
        while True:
            await self._backlog.filled.wait()
            await asyncio.sleep(_BATCH_SECONDS)
            await self.flush()

    async def _tidy(self) -> None:
        while folder := self._folder:
            more = await self._writer.run(folder.tidy)
            self._tried.set()
            if not more:  # lets go of a file that has been removed, and so of its space
                await self._reader.run(partial(folder.read, lambda _: None))
            await asyncio.sleep(5 * SLICE_SECONDS if more else TIDY_SECONDS)

    def _fail(self, error: Exception) -> None:
        if is_damage(error):
            problem = "The result cache's file on disk was damaged. An empty one replaces it."
        else:
            problem = (
                f"The result cache cannot use its folder on disk ({error}). Requests are served, "
                "from the other tiers or by the model. Check the disk's free space and permissions."
            )
        if [problem] != self.problems():
            logger.warning("%s", problem)
        self._problem, self._problem_until = problem, time.monotonic() + PROBLEM_SECONDS
