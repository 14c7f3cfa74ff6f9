"""How one `keepwarm up` gives way to the next while the services go on serving."""

import contextlib
import os
import re
import signal
import socket
import sys
import time
from pathlib import Path
from types import FrameType
from typing import NoReturn

import psutil
from django.conf import settings

from deployments.disk import write_private
from deployments.errors import SetupError
from deployments.runtimes.local.survivor import is_alive

LEAVE, RELOAD = signal.SIGUSR1, signal.SIGUSR2  # deploy/keepwarm.service names the first


class GivingWay(BaseException):
    """Raised as KeyboardInterrupt is, by either signal."""

    def __init__(self, number: int) -> None:
        self.starts_again = number == RELOAD


def give_way(number: int, _: FrameType | None) -> NoReturn:
    raise GivingWay(number)


def say_ready() -> None:
    write_private(_ready_file(), str(os.getpid()).encode())
    # Until then systemd holds back a reload, and `systemctl start` does not return.
    if address := os.environ.get("NOTIFY_SOCKET"):
        systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        with systemd, contextlib.suppress(OSError):  # a terminal may only have inherited the name
            systemd.sendto(b"READY=1", re.sub("^@", "\0", address))


def start_again() -> NoReturn:
    """As the same process, so that its terminal or service manager keeps it."""
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, "-P", "-m", "console", "up"])


def reload() -> None:
    """Returns once the console answers again."""
    if not (running := _running_up()):
        raise SetupError(
            f"No `keepwarm up` is running from {settings.HOME.path}, or it is still starting."
        )
    _ready_file().unlink()
    running.send_signal(RELOAD)
    while not _ready_file().exists():  # with no limit, since a migration can take long
        if not is_alive(running):
            raise SetupError("The console did not start again. `keepwarm up` has said why.")
        time.sleep(0.1)


def _running_up() -> psutil.Process | None:
    with contextlib.suppress(FileNotFoundError, psutil.Error):
        process = psutil.Process(int(_ready_file().read_text()))
        # The number may be left from one that has ended, and be another program's now.
        lock = (settings.HOME.path / "up.lock").resolve()
        if any(Path(file.path) == lock for file in process.open_files()):
            return process
    return None


def _ready_file() -> Path:
    return settings.HOME.path / "console" / "ready"
