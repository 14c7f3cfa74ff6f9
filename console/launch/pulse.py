"""How the worker and the web server show the watchdog that they are alive when they cannot answer.

It cannot ask the database instead: a process that has frozen may be what keeps that locked.
"""

import contextlib
import sys
import threading
import time
import traceback
from pathlib import Path

from celery.signals import task_prerun, worker_ready

from console.launch.watchdog import PULSE_FILE

_LOOK_SECONDS = 2


@task_prerun.connect
def beat(**_: object) -> None:
    with contextlib.suppress(OSError):  # a full disk
        Path(PULSE_FILE).touch()


@worker_ready.connect
def beat_while_waiting_for_database(**_: object) -> None:
    def keep_looking() -> None:
        while True:
            time.sleep(_LOOK_SECONDS)
            if waits_for_database():
                beat()

    threading.Thread(target=keep_looking, daemon=True).start()


def waits_for_database() -> bool:
    """By the threads' stacks, which costs a query nothing and covers connecting and committing."""
    return any(
        frame.f_globals.get("__name__", "").startswith("django.db.backends.")
        for innermost in sys._current_frames().values()
        for frame, _ in traceback.walk_stack(innermost)
    )
