"""An address that takes connections, limits their time, and lets them finish when it stops."""

import asyncio
import math
import socket
import time

from router.http.caller import Caller, Handler
from router.http.outlet import Batch
from router.http.shared_socket import SharedSocket

BACKLOG = 16_384
# Longer than the minute for which load balancers commonly keep an idle connection.
PATIENCE_SECONDS = 75.0
# While stopping. A busy client's next request is then answered, and not crossed by the close.
_LAST_CALL_SECONDS = 0.5
_REVIEWS_IN_A_PATIENCE = 10
_DRAIN_REVIEW_SECONDS = 0.05


class Listener:
    def __init__(self, handler: Handler, patience: float = PATIENCE_SECONDS) -> None:
        self._handler = handler
        self._patience = patience
        self._callers: set[Caller] = set()
        self._batch: Batch = []
        self._retiring: asyncio.Task[None] | None = None
        self._shared: SharedSocket | None = None

    async def open(self, listening: socket.socket) -> None:
        self._server = await asyncio.get_running_loop().create_server(
            lambda: Caller(self._handler, self._callers, self._batch),
            sock=listening,
            backlog=BACKLOG,
        )
        self._reviewing = asyncio.create_task(self._keep_reviewing())

    async def share(self, shared: SharedSocket) -> None:
        await self.open(shared.listening)
        self._shared = shared
        shared.offer()

    async def drain(self, seconds: float) -> None:
        """Takes no more connections, and waits this long at most for those that it has."""
        if self._shared:
            self._shared.withdraw()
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
        self._retiring = self._retiring or asyncio.create_task(self.drain(math.inf))
        return self._retiring.done()

    async def close(self, seconds: float) -> None:
        """Drains, and then cuts off whoever is left."""
        await self.drain(seconds)
        for caller in list(self._callers):
            caller.abort()

    async def _keep_reviewing(self) -> None:
        while True:
            await asyncio.sleep(self._patience / _REVIEWS_IN_A_PATIENCE)
            self._review(idle_patience=self._patience)

    def _review(self, idle_patience: float) -> None:
        now = time.monotonic()
        for caller in list(self._callers):
            caller.review(now, self._patience, idle_patience)
