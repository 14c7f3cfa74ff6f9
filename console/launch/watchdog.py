"""Kills a part of the console that hangs. Supervisord notices only those that exit."""

import contextlib
import http.client
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from deployments.redis_probe import redis_answers

logger = logging.getLogger(__name__)

PULSE_FILE = "pulse"  # in the worker's folder

_PROBE_SECONDS = 5
_HUNG_SECONDS = 30  # longer than anything waits for the database
_START_SECONDS = 120


@dataclass(frozen=True)
class Watched:
    name: str
    run: Callable[[], int]  # differs after each restart
    answers: Callable[[], object]
    kill: Callable[[], None]


class Watchdog:
    def __init__(self) -> None:
        self._stopped = threading.Event()

    def watch(self, part: Watched) -> None:
        threading.Thread(target=self._keep_watching, args=(part,), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _keep_watching(self, part: Watched) -> None:
        ready_run = silent_run = None
        silent_since = 0.0
        while not self._stopped.wait(_PROBE_SECONDS):
            asked_at, run = time.monotonic(), part.run()
            patience = _HUNG_SECONDS if run == ready_run else _START_SECONDS
            if part.answers():
                ready_run, silent_run = run, None
            elif run != silent_run:
                silent_run, silent_since = run, asked_at
            elif time.monotonic() - silent_since >= patience and not self._stopped.is_set():
                logger.warning("The %s gave no answer for %d s. Killing it.", part.name, patience)
                part.kill()
                silent_run = None


def web_answers(url: str) -> bool:
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=_PROBE_SECONDS)
    with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(connection):
        connection.request("GET", "/healthz")
        return connection.getresponse().status == http.client.OK
    return False


def broker_answers(url: str) -> bool:
    return redis_answers(url, _PROBE_SECONDS)


def worker_answers(folder: Path) -> bool:
    """A sweep is sent every second, so this covers the schedule and the queue too."""
    with contextlib.suppress(FileNotFoundError):
        return time.time() - (folder / PULSE_FILE).stat().st_mtime < _PROBE_SECONDS
    return False
