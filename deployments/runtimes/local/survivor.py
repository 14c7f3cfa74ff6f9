"""Puts a program that has outlived its supervisord under the next one, without stopping it."""

import contextlib
import os
import select
import signal
import sys

import psutil

_LOOK_SECONDS = 0.5


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def stand_for(leader: psutil.Process) -> None:
    """Passes stop signals in and output out, until the program or this supervisord ends."""
    supervisord = os.getppid()
    signal.signal(signal.SIGTERM, lambda *_: os.killpg(leader.pid, signal.SIGTERM))
    # Opening its pipe again gives that a reader, which it lost with the former supervisord.
    pipe = os.open(f"/proc/{leader.pid}/fd/1", os.O_RDONLY | os.O_NONBLOCK)
    while is_alive(leader) and os.getppid() == supervisord:
        if select.select([pipe], [], [], _LOOK_SECONDS)[0]:
            if not (output := os.read(pipe, 1 << 16)):
                return
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
