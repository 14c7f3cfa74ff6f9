"""An address that takes connections, limits their time, and lets them finish when it stops."""

import asyncio
import contextlib
import ctypes
import math
import socket
import struct
import time

from router.http.caller import Caller, Handler
from router.http.outlet import Batch

BACKLOG = 16_384
# Longer than the minute for which load balancers commonly keep an idle connection.
PATIENCE_SECONDS = 75.0
# While stopping. A busy client's next request is then answered, and not crossed by the close.
_LAST_CALL_SECONDS = 0.5
_REVIEWS_IN_A_PATIENCE = 10
_DRAIN_REVIEW_SECONDS = 0.05
_HANDSHAKE_SECONDS = 0.3
_SO_ATTACH_FILTER = 26
# Classic BPF: load TCP's flags; if SYN is among them drop the packet, and else keep it.
_DROP_SYN = ((0x30, 0, 0, 13), (0x45, 0, 1, 0x02), (0x06, 0, 0, 0), (0x06, 0, 0, 0xFFFFFFFF))


class Listener:
    def __init__(self, handler: Handler, patience: float = PATIENCE_SECONDS) -> None:
        self._handler = handler
        self._patience = patience
        self._callers: set[Caller] = set()
        self._batch: Batch = []
        self._retiring: asyncio.Task[None] | None = None

    async def open(self, host: str, port: int, *, shared: bool) -> None:
        """Raises OSError. The kernel deals out the callers of a shared address."""
        self._server = await asyncio.get_running_loop().create_server(
            lambda: Caller(self._handler, self._callers, self._batch),
            host,
            port,
            backlog=BACKLOG,
            reuse_port=shared,
        )
        self._reviewing = asyncio.create_task(self._keep_reviewing())

    async def drain(self, seconds: float) -> None:
        """Takes no more connections, and waits this long at most for those that it has."""
        self._server.close()
        self._reviewing.cancel()
        deadline = time.monotonic() + seconds
        while self._callers and time.monotonic() < deadline:
            for caller in self._callers:
                caller.take_no_more()
            self._review(idle_patience=_LAST_CALL_SECONDS)
            await asyncio.sleep(_DRAIN_REVIEW_SECONDS)

    def retire(self) -> bool:
        """Leaves a shared address to the others, and cuts off no one. True once all have gone."""
        self._retiring = self._retiring or asyncio.create_task(self._retire())
        return self._retiring.done()

    async def close(self, seconds: float) -> None:
        """Drains, and then cuts off whoever is left."""
        await self.drain(seconds)
        for caller in list(self._callers):
            caller.abort()

    async def _retire(self) -> None:
        # Closing resets the connections that the kernel has queued for us, so first let none in.
        # A client that is ignored meanwhile tries again by itself, and reaches another replica.
        program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *s) for s in _DROP_SYN))
        described = struct.pack("HP", len(_DROP_SYN), ctypes.addressof(program))
        for listening in self._server.sockets:
            with contextlib.suppress(OSError):  # some sandboxes have no socket filters
                listening.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, described)
        await asyncio.sleep(_HANDSHAKE_SECONDS)
        await self.drain(math.inf)

    async def _keep_reviewing(self) -> None:
        while True:
            await asyncio.sleep(self._patience / _REVIEWS_IN_A_PATIENCE)
            self._review(idle_patience=self._patience)

    def _review(self, idle_patience: float) -> None:
        now = time.monotonic()
        for caller in list(self._callers):
            caller.review(now, self._patience, idle_patience)
