"""The disk tier's SQLite file, through one connection. Every call blocks."""

import contextlib
import math
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from router.results.entry import Entry
from router.results.tiers.backlog import Write
from router.results.tiers.record import BUCKET_ENTRIES, VERSION_END, VERSION_START, decode, encode

_PAGE_BYTES = 1024
_SLICE_SECONDS = 0.005
# For eviction, each doubling of its hits counts as if the entry had been used this much later.
_SECONDS_PER_DOUBLING = 600

_SCHEMA = f"""
PRAGMA page_size = {_PAGE_BYTES};
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA wal_autocheckpoint = 0;
PRAGMA secure_delete = ON;
PRAGMA temp_store = MEMORY;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (
  id INTEGER PRIMARY KEY, key BLOB UNIQUE, version BLOB,
  expires_at REAL, used_at REAL, worth REAL, record BLOB
);
CREATE INDEX IF NOT EXISTS by_expiry ON entries (expires_at);
CREATE INDEX IF NOT EXISTS by_use ON entries (used_at);
CREATE INDEX IF NOT EXISTS by_worth ON entries (worth);
CREATE TABLE IF NOT EXISTS buckets (
  bucket BLOB, entry INTEGER, PRIMARY KEY (bucket, entry)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_entry ON buckets (entry);
CREATE TABLE IF NOT EXISTS totals AS SELECT 0 AS entries;
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON entries BEGIN
  UPDATE totals SET entries = entries + 1;
END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON entries BEGIN
  UPDATE totals SET entries = entries - 1;
  DELETE FROM buckets WHERE entry = old.id;
END;
CREATE TRIGGER IF NOT EXISTS bucket_filled AFTER INSERT ON buckets BEGIN
  DELETE FROM buckets WHERE bucket = new.bucket AND entry <= (
    SELECT entry FROM buckets WHERE bucket = new.bucket
    ORDER BY entry DESC LIMIT 1 OFFSET {BUCKET_ENTRIES}
  );
END;
COMMIT;
"""


class Database:
    def __init__(self, path: Path, *, writable: bool) -> None:
        self.path = path
        address = f"{path.absolute().as_uri()}?mode=rw"
        self._sql = sqlite3.connect(address, uri=True, timeout=1, isolation_level="IMMEDIATE")
        try:
            self._sql.executescript(_SCHEMA if writable else "PRAGMA query_only = ON")
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        self._sql.close()

    def get(self, keys: Sequence[bytes]) -> list[Entry]:
        query = f"SELECT key, record FROM entries WHERE key IN ({_marks(keys)})"
        return [entry for row in self._sql.execute(query, keys) if (entry := _entry(*row))]

    def neighbours(self, buckets: Sequence[bytes], limit: int) -> dict[bytes, int]:
        query = f"""
            SELECT key, shared FROM entries JOIN (
              SELECT entry, count(*) AS shared FROM buckets WHERE bucket IN ({_marks(buckets)})
              GROUP BY entry ORDER BY shared DESC, entry DESC LIMIT ?
            ) ON id = entry ORDER BY shared DESC, id DESC"""
        return dict(self._sql.execute(query, [*buckets, limit]))

    def last_used(self, before: tuple[float, int]) -> tuple[list[Entry], tuple[float, int] | None]:
        """A slice of the entries, and the place to go on from if there may be more."""
        query = """SELECT used_at, id, key, record FROM entries WHERE (used_at, id) < (?, ?)
                   ORDER BY used_at DESC, id DESC"""
        rows = self._slice(query, before)
        entries = [entry for *_, key, record in rows if (entry := _entry(key, record))]
        return entries, (rows[-1][0], rows[-1][1]) if rows else None

    def count(self) -> int:
        return self._number("SELECT entries FROM totals")

    def write(self, writes: Iterable[Write], most_record_bytes: int) -> None:
        removed, added, bucketed = [], [], []
        for entry, replace in writes:
            record = encode(entry)
            version = record[VERSION_START:VERSION_END]
            removed.append((entry.key, replace, version))
            if len(record) <= most_record_bytes:
                worth = entry.used_at + _SECONDS_PER_DOUBLING * math.log2(1 + entry.hits)
                times = entry.expires_at, entry.used_at, worth
                added.append((entry.key, version, *times, _padded(record)))
                bucketed += [(bucket, entry.key, version) for bucket in entry.buckets]
        with self._sql:
            run = self._sql.executemany
            run("DELETE FROM entries WHERE key = ? AND (? OR version < ?)", removed)
            run("INSERT OR IGNORE INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?)", added)
            run(
                "INSERT OR IGNORE INTO buckets "
                "SELECT ?, id FROM entries WHERE key = ? AND version = ?",
                bucketed,
            )

    def purge(self, keep: Callable[[Entry], bool], after: int) -> int | None:
        """Purges a slice, and gives the place to go on from if there may be more."""
        rows = self._slice("SELECT id, key, record FROM entries WHERE id > ? ORDER BY id", [after])
        self._delete(row[0] for row in rows if not (entry := _entry(*row[1:])) or not keep(entry))
        return rows[-1][0] if rows else None

    def evict(self, budget_bytes: int, step_bytes: int, now: float) -> bool:
        """One step: drops the expired, or else the least worth. False if there was none to take."""
        columns = "SELECT id, length(record) FROM entries"
        ids = self._first(f"{columns} WHERE expires_at <= ? ORDER BY expires_at", [now], step_bytes)
        pages = self._number("PRAGMA page_count")
        excess = (pages - self._number("PRAGMA freelist_count")) * _PAGE_BYTES - budget_bytes
        if not ids and excess > 0:
            ids = self._first(f"{columns} ORDER BY worth", [], step_bytes)
        if ids:
            self._delete(ids)
            return True
        # Free pages are kept for new entries, unless the budget has been lowered.
        if spare := max(0, pages * _PAGE_BYTES - budget_bytes - 2 * step_bytes):
            given_back = min(spare, step_bytes) // _PAGE_BYTES + 1
            self._sql.executescript(f"PRAGMA incremental_vacuum({given_back})")
        return self._number("PRAGMA page_count") < pages

    def checkpoint(self) -> bool:
        """Empties the log, which still has the bytes of deleted entries. False if it is in use."""
        return not self._number("PRAGMA wal_checkpoint(TRUNCATE)")

    def _number(self, query: str) -> int:
        return int(self._sql.execute(query).fetchall()[0][0])

    def _delete(self, ids: Iterable[int]) -> None:
        if rows := [(each,) for each in ids]:
            with self._sql:
                self._sql.executemany("DELETE FROM entries WHERE id = ?", rows)

    def _slice(self, query: str, values: Sequence[float]) -> list[Any]:
        rows, until = [], time.monotonic() + _SLICE_SECONDS
        with contextlib.closing(self._sql.execute(query, values)) as cursor:
            for row in cursor:
                rows.append(row)
                if time.monotonic() > until:
                    break
        return rows

    def _first(self, query: str, values: Sequence[float], most_bytes: int) -> list[int]:
        ids = []
        with contextlib.closing(self._sql.execute(query, values)) as cursor:
            for each, size in cursor:
                ids.append(each)
                if (most_bytes := most_bytes - size) <= 0:
                    break
        return ids


def _padded(record: bytes) -> bytes:
    """Puts the whole record in overflow pages, which secure_delete wipes.

    It does not wipe the copies that SQLite leaves when it moves the start of a row between pages.
    That start is what remains after filling whole overflow pages, if it is an eighth of a page.
    """
    overflow_bytes = _PAGE_BYTES - 4
    pages = math.ceil(len(record) / overflow_bytes)
    return record.rjust(pages * overflow_bytes + _PAGE_BYTES // 16, b"\0")


def _entry(key: bytes, padded: object) -> Entry | None:
    return decode(padded.lstrip(b"\0"), key) if isinstance(padded, bytes) else None


def _marks(values: Sequence[bytes]) -> str:
    return ",".join("?" * len(values))
