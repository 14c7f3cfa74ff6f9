"""The file from which a replica starts, and learns of a change whose push it has missed."""

import time
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

_LOOK_SECONDS = 0.5


class SnapshotFile:
    def __init__(self, path: str, key: str | None) -> None:
        self._path = Path(path)
        self._cipher = Fernet(key) if key else None
        self._read_mark: tuple[int, ...] | None = None
        self._look_at = 0.0

    def read(self) -> bytes:
        """Raises OSError or ValueError."""
        self._read_mark = self._mark()  # first, so that a change meanwhile is noticed
        try:
            content = self._path.read_bytes()
        except OSError:
            self._read_mark = None  # to try again: it may only be out of descriptors
            raise
        try:
            return self._cipher.decrypt(content) if self._cipher else content
        except InvalidToken:
            raise ValueError(f"{self._path} is damaged, or is another service's.") from None

    def write(self, snapshot: bytes) -> None:
        """Raises OSError. It need only outlast the process, so the disk is not waited for."""
        draft = self._path.with_suffix(".new")
        draft.write_bytes(self._cipher.encrypt(snapshot) if self._cipher else snapshot)
        draft.replace(self._path)

    def has_changed(self) -> bool:
        """Asked before each request, since after a freeze a timer would come too late for it."""
        now = time.monotonic()
        if now < self._look_at:
            return False
        self._look_at = now + _LOOK_SECONDS
        return self._mark() != self._read_mark

    def _mark(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size
