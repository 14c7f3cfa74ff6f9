"""The disk tier's folder, which replicas share: its lock, its bound, and a file that is damaged.

Before 3.51.3, SQLite can corrupt a file when one connection writes while another makes a
checkpoint. So here every process does both under one lock. Every call blocks.
"""

import contextlib
import fcntl
import os
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from router.results.entry import Entry
from router.results.tiers.backlog import Write
from router.results.tiers.database import Database
from router.results.tiers.record import FORMAT, footprint

CHECKPOINT_SECONDS = 10.0  # the longest that the log keeps the bytes of a deleted entry


class Folder:
    """`read` is for one thread, and the other methods are for one other."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.limit_bytes = 0
        self.entries = 0  # these two as of the last `tidy`
        self.used_bytes = 0
        self._writer: Database | None = None
        self._reader: Database | None = None
        self._damaged: Path | None = None
        self._checkpoint_at = 0.0

    @property
    def step_bytes(self) -> int:
        """How much is written or deleted at once."""
        return max(1, min(self.limit_bytes // 64, 2**20))

    @property
    def is_open(self) -> bool:
        return self._writer is not None

    def read[T](self, query: Callable[[Database], T]) -> T | None:
        writer = self._writer
        if self._reader and (writer is None or writer.path != self._reader.path):
            self.close_reader()
        if writer is None:
            return None
        try:
            self._reader = self._reader or Database(writer.path, writable=False)
            return query(self._reader)
        except sqlite3.Error as error:
            self._note(error, writer.path)
            self.close_reader()
            raise

    def write(self, writes: Sequence[Write]) -> None:
        added = sum(footprint(write.entry) for write in writes)
        with self._locked() as database:
            database.write(writes, most_record_bytes=self.limit_bytes // 16)
            self._bound_log(database)
            # Bounded, so that a mass expiry or a lowered limit is left to `tidy`.
            for _ in range(4 + 2 * added // self.step_bytes):
                if not self._evict(database):
                    break

    def tidy(self) -> bool:
        """One step of upkeep. True if there is more to do."""
        if not self.limit_bytes:
            self._turn_off()
            return False
        with self._locked() as database:
            more = self._evict(database)
            if time.monotonic() > self._checkpoint_at and _log_bytes(database):
                self._checkpoint(database)
            self.entries = database.count()
            self.used_bytes = sum(file.stat().st_size for file in self._files())
        return more

    def purge(self, keep: Callable[[Entry], bool], after: int) -> tuple[int, bool]:
        """Purges a slice. Gives the place to go on from, and whether all is done."""
        with self._locked() as database:
            if (reached := database.purge(keep, after)) is None:
                return after, self._checkpoint(database)
            self._bound_log(database)
            return reached, False

    def close_reader(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            reader.close()

    def close_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _evict(self, database: Database) -> bool:
        budget = self.limit_bytes - min(self.limit_bytes // 4, 32 * 2**20)  # the rest is the log's
        evicted = database.evict(budget, self.step_bytes, time.time())
        self._bound_log(database)
        return evicted

    def _bound_log(self, database: Database) -> None:
        if _log_bytes(database) > min(self.limit_bytes // 16, 8 * 2**20):
            self._checkpoint(database)

    def _checkpoint(self, database: Database) -> bool:
        self._checkpoint_at = time.monotonic() + CHECKPOINT_SECONDS
        return database.checkpoint()

    @contextlib.contextmanager
    def _lock(self) -> Iterator[None]:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(self.path / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        finally:
            os.close(lock)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[Database]:
        with self._lock():
            if damaged := self._damaged:
                self._damaged = None
                damaged.unlink(missing_ok=True)
            if self._writer and not self._writer.path.exists():
                self.close_writer()
            path = self._writer.path if self._writer else self._choose_file()
            try:
                self._writer = self._writer or Database(path, writable=True)
                yield self._writer
            except sqlite3.Error as error:
                self._note(error, path)
                raise

    def _choose_file(self) -> Path:
        """A new file has a new name, so a replica that still has the old one open harms nothing."""
        new = self.path / f"entries-{FORMAT}-{secrets.token_hex(4)}.sqlite"
        chosen = min(self.path.glob(f"entries-{FORMAT}-*.sqlite"), default=new)
        for file in self._files():
            if not file.name.startswith(chosen.name):
                file.unlink(missing_ok=True)
        if chosen == new:
            new.touch(mode=0o600)  # SQLite gives its other files the same mode
        return chosen

    def _turn_off(self) -> None:
        self.close_writer()
        if self._files():
            with self._lock():
                for file in self._files():
                    file.unlink(missing_ok=True)

    def _files(self) -> list[Path]:
        return list(self.path.glob("entries-*"))

    def _note(self, error: sqlite3.Error, path: Path) -> None:
        if is_damage(error):
            self._damaged = path


def is_damage(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    # A plain error is "no such table", from a file that was emptied.
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def _log_bytes(database: Database) -> int:
    return Path(f"{database.path}-wal").stat().st_size
