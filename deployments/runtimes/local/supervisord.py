"""Runs supervisord so that a full disk costs it only its logs, and a log tells of a kill."""

import os
import signal
from typing import Any

from supervisor import loggers, process, supervisord  # type: ignore[import-untyped]

from deployments.runtimes.logs import ENDED_FROM_OUTSIDE, KILLED

_finish = process.Subprocess.finish


def _finish_noting_kill(program: Any, pid: int, status: int) -> None:
    """A killed program says nothing, and its last output would be taken for the cause."""
    if os.waitstatus_to_exitcode(status) == -signal.SIGKILL and not program.killing:
        program.drain()
        log = program.dispatchers[program.pipes["stdout"]].normallog
        log.info(f"\n{ENDED_FROM_OUTSIDE}{KILLED}\n".encode())
    _finish(program, pid, status)


if __name__ == "__main__":
    # It would report a failed write to standard error, and die when that failed as well.
    loggers.Handler.handleError = lambda _: None
    process.Subprocess.finish = _finish_noting_kill
    supervisord.main()
