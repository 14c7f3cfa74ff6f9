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

PULSE_FILE = "pulse"  # in the part's folder

_PROBE_SECONDS = 5
_LONGEST_ROUND_SECONDS = 15  # a longer one means that the whole machine has paused
_HUNG_SECONDS = 30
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
        silence, looked_at = 0.0, time.monotonic()
        while not self._stopped.wait(_PROBE_SECONDS):
            run = part.run()
            patience = _HUNG_SECONDS if run == ready_run else _START_SECONDS
            has_answered = part.answers()
            before, looked_at = looked_at, time.monotonic()
            silence += min(looked_at - before, _LONGEST_ROUND_SECONDS)
            if has_answered:
                ready_run, silent_run = run, None
            elif run != silent_run:
                silent_run, silence = run, 0.0
            elif silence >= patience and not self._stopped.is_set():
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


def has_pulse(folder: Path) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return time.time() - (folder / PULSE_FILE).stat().st_mtime < _PROBE_SECONDS
    return False
