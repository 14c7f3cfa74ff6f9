"""A program's output, run by run. No read takes more than a few MiB, however large the log is."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from deployments.disk import write_private
from deployments.runtimes.logs import LogExcerpt, LogQuery, LogRun, excerpt, readable

_MARK = "──── started "
_RECENT_BYTES = 256 << 10
_SHOWN_BYTES = 1 << 20
_SEARCHED_BYTES = 8 << 20


def heading(started: str) -> str:
    return f"{_MARK}{started} ────"


@dataclass(frozen=True)
class Log:
    path: Path  # supervisor appends every run to it, and rotates it

    def recent_runs(self) -> list[str]:
        text = readable(_end_of(self.path, _RECENT_BYTES))
        return [run for run in re.split(f"(?={_MARK})", text) if run]

    def close_run(self) -> None:
        """Copies the run that has ended to where a later one cannot push it out."""
        if not (output := self._output(LogRun.CURRENT, _SEARCHED_BYTES)):
            return
        with contextlib.suppress(OSError):  # a full disk must not keep the program down
            if not self._copy(LogRun.FIRST).exists():
                write_private(self._copy(LogRun.FIRST), output)
            write_private(self._copy(LogRun.PREVIOUS), output)

    def read(self, query: LogQuery) -> LogExcerpt:
        most = _SEARCHED_BYTES if query.search else _SHOWN_BYTES
        output = self._output(query.run, most)
        has_restarted = self._copy(LogRun.PREVIOUS).exists()
        return excerpt(readable(output), query, len(output) >= most, has_restarted)

    def version(self, run: LogRun) -> object:
        if run != LogRun.CURRENT and self._copy(run).exists():
            return _stamp(self._copy(run))
        return _stamp(self.path)

    def _output(self, run: LogRun, most: int) -> bytes:
        if run == LogRun.PREVIOUS or (run == LogRun.FIRST and self._copy(run).exists()):
            return _end_of(self._copy(run), most)
        output, mark = _end_of(self.path, most), _MARK.encode()
        if mark not in output:
            output = (
                _end_of(self.path.with_name(f"{self.path.name}.1"), most - len(output)) + output
            )
        return output[max(0, output.rfind(mark)) :]

    def _copy(self, run: LogRun) -> Path:
        return self.path.with_name(f"{run}-run.log")


def _end_of(path: Path, most: int) -> bytes:
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - most))
            return file.read(most)
    except FileNotFoundError:
        return b""


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        stat = path.stat()
    except FileNotFoundError:
        return None
    return stat.st_size, stat.st_mtime_ns
