"""The results so far, in a file beside the output. Each is safe from the moment that it is in."""

import os
import sqlite3
import tempfile
from collections.abc import Iterable
from pathlib import Path

from console.batch import BatchError

_APPLICATION_ID = int.from_bytes(b"KWbj")
_VERSION = 1
_TABLES = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {_VERSION};
    CREATE TABLE IF NOT EXISTS input (digest BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS results (request BLOB PRIMARY KEY, answered_by TEXT, line BLOB);
    COMMIT;
"""


class Journal:
    def __init__(self, output: Path) -> None:
        self._output = output
        self.path = output.with_name(f"{output.name}.progress")
        if os.path.lexists(output):
            raise self._output_exists()
        if not output.parent.is_dir():
            raise BatchError(f"There is no folder {output.parent} to write the results in.")
        self._database = sqlite3.connect(self.path, timeout=0, isolation_level=None)
        try:
            self._claim()
        except BaseException:
            self._database.close()
            raise

    def _claim(self) -> None:
        run = self._database.execute
        foreign = BatchError(
            f"{self.path} is not from a batch. Move it, or choose another --output."
        )
        try:
            run("PRAGMA locking_mode = EXCLUSIVE")  # until this process ends, however it does
            is_new = not run("PRAGMA page_count").fetchone()[0]
            if not is_new and run("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise foreign
            if run("PRAGMA user_version").fetchone()[0] > _VERSION:
                raise BatchError(
                    f"{self.path} is from a newer Keepwarm. Go on with that one, or choose "
                    "another --output."
                )
            self._database.executescript(_TABLES)
            run("PRAGMA journal_mode = WAL")
            run("PRAGMA synchronous = NORMAL")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise BatchError(f"Another batch is writing {self._output}.") from None
            raise foreign if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB else error from None

    def note_input(self, digest: bytes) -> bool:
        """Whether an earlier run had another input."""
        last = self._database.execute("SELECT digest FROM input ORDER BY rowid DESC").fetchone()
        self._database.execute("INSERT INTO input VALUES (?)", [digest])
        return last not in (None, (digest,))

    def answered(self) -> dict[bytes, str]:
        """The endpoint that answered each request. Those that failed are not among them."""
        query = "SELECT request, answered_by FROM results WHERE answered_by IS NOT NULL"
        return dict(self._database.execute(query))

    def add(self, request: bytes, answered_by: str | None, line: bytes) -> None:
        row = request, answered_by, line
        self._database.execute("REPLACE INTO results VALUES (?, ?, ?)", row)

    def publish(self, requests: Iterable[bytes]) -> None:
        """The output appears whole or not at all."""
        with tempfile.TemporaryDirectory(prefix=".keepwarm-", dir=self._output.parent) as folder:
            draft = Path(folder, self._output.name)
            with draft.open("wb") as file:
                for request in requests:
                    query = "SELECT line FROM results WHERE request = ?"
                    file.write(self._database.execute(query, [request]).fetchone()[0] + b"\n")
                file.flush()
                os.fsync(file.fileno())
            try:
                self._output.touch(exist_ok=False)
            except FileExistsError:
                raise self._output_exists() from None
            draft.replace(self._output)

    def close(self, *, is_spent: bool) -> None:
        is_empty = not self.answered()
        self._database.close()
        if is_spent or is_empty:
            self.path.unlink(missing_ok=True)

    def _output_exists(self) -> BatchError:
        return BatchError(
            f"{self._output} exists, and is never overwritten. Move it, or choose another --output."
        )
