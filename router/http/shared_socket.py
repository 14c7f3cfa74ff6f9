"""The one listening socket of a service's replicas on a machine, which each gets from another.

With a socket each, the kernel would deal connections to a replica that is frozen, and reset those
queued for one that ends. From one queue, only a replica that runs takes any.
"""

import asyncio
import contextlib
import fcntl
import logging
import os
import select
import socket
from collections.abc import Iterable
from pathlib import Path

logger = logging.getLogger(__name__)


class SharedSocket:
    """Each replica passes it on through a hatch: a Unix socket in a private folder."""

    def __init__(self, host: str, port: int, folder: str | None) -> None:
        """Waits while all who hold the socket are frozen. Raises OSError."""
        self._hatch: socket.socket | None = None
        if folder is None:
            self.listening = _listen(host, port)
            return
        opened = os.open(folder, os.O_DIRECTORY)
        # A socket's path may have only 107 bytes.
        short = Path(f"/proc/{os.getpid()}/fd/{opened}")
        fcntl.flock(opened, fcntl.LOCK_EX)  # or two that start together would each make one
        self.listening = _ask(short.glob(f"{host}-{port}-*")) or _listen(host, port)
        self._hatch = _open_hatch(short / f"{host}-{port}-{os.getpid()}")
        fcntl.flock(opened, fcntl.LOCK_UN)

    def offer(self) -> None:
        if self._hatch:
            asyncio.get_running_loop().add_reader(self._hatch, self._pass_on, self._hatch)

    def withdraw(self) -> None:
        if hatch := self._hatch:
            self._hatch = None
            asyncio.get_running_loop().remove_reader(hatch)
            Path(hatch.getsockname()).unlink(missing_ok=True)
            hatch.close()

    def _pass_on(self, hatch: socket.socket) -> None:
        with contextlib.suppress(OSError), hatch.accept()[0] as asker:  # it may have left
            socket.send_fds(asker, [b"."], [self.listening.fileno()])


def _listen(host: str, port: int) -> socket.socket:
    # Beside any replica that has no hatch, such as those that an upgrade is about to replace.
    return socket.create_server((host, port), reuse_port=True)


def _ask(hatches: Iterable[Path]) -> socket.socket | None:
    """All at once, since one may be frozen. None if no replica has the socket."""
    with contextlib.ExitStack() as stack:
        calls = []
        for hatch in hatches:
            call = stack.enter_context(socket.socket(socket.AF_UNIX))
            try:
                call.connect(str(hatch))
                calls.append(call)
            except ConnectionRefusedError, FileNotFoundError:  # its replica has ended
                hatch.unlink(missing_ok=True)
        while calls:
            call = select.select(calls, [], [])[0][0]
            calls.remove(call)
            with contextlib.suppress(ConnectionError):
                if passed := socket.recv_fds(call, 1, 1)[1]:
                    return socket.socket(fileno=passed[0])
    return None


def _open_hatch(path: Path) -> socket.socket | None:
    try:
        hatch = socket.create_server(str(path), family=socket.AF_UNIX)
    except OSError as error:  # a full disk must not keep the replica down
        logger.warning("Cannot offer the endpoint's socket to other replicas: %s", error)
        return None
    hatch.setblocking(False)
    return hatch
