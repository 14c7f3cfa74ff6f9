"""A program that the benchmark starts, waits for and stops."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import httpx2

from benchmarks.router_alone.opponent import NO_TELEMETRY

_WAIT_SECONDS = 600
_STOP_SECONDS = 90


class BenchmarkError(Exception):
    """A run cannot go on, or would not measure what it claims to."""


class Program:
    def __init__(self, command: Sequence[object], log: Path, variables: Mapping[str, str]) -> None:
        self.log = log
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                list(map(str, command)),
                cwd=log.parent,
                env={**os.environ, **NO_TELEMETRY, **variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )

    def wait_for(self, what: str, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _WAIT_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(httpx2.TransportError):
                if done():
                    return
            time.sleep(1)
        raise BenchmarkError(f"{self.log.stem} did not {what}:\n{self.log.read_text()[-4000:]}")

    def stop(self) -> None:
        self._process.send_signal(signal.SIGINT)
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
