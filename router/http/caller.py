"""One client's connection. Its requests are answered in turn, by a task that ends when it does."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import cast

from router.errors import Refusal, dialect_of
from router.http.exchange import Exchange
from router.http.outlet import Batch, Outlet
from router.http.requests import Requests

logger = logging.getLogger(__name__)

Handler = Callable[[Exchange], Awaitable[None]]

_READ_AHEAD_BYTES = 2**18


class Caller(asyncio.Protocol):
    def __init__(self, handler: Handler, callers: set[Caller], batch: Batch) -> None:
        self._handler = handler
        self._callers = callers
        self._batch = batch
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None
        self._read_ahead = 0
        self._answered = 0
        self._last_call = False
        self._progress = 0, False, 0, 0
        self._progress_at = time.monotonic()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(0)  # the kernel's buffer is enough
        peer = transport.get_extra_info("peername")
        self._outlet = Outlet(self._transport, self._batch)
        self._requests = Requests(self._outlet, peer[0] if peer else "")
        self._unanswered = self._requests.unanswered
        self._task = self._loop.create_task(self._serve())
        self._callers.add(self)
        if not peer:  # it has already left
            self._transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        self._callers.discard(self)
        self._requests.stop()
        self._task.cancel()  # which closes the connection to the pod
        del self._task

    def data_received(self, data: bytes) -> None:
        self._requests.feed(data)
        if self._is_ahead():
            # A little is read ahead, since only reading shows that a client has left.
            self._read_ahead += len(data)
            if self._read_ahead > _READ_AHEAD_BYTES:
                self._transport.pause_reading()
        self._wake()

    def pause_writing(self) -> None:
        if self._unanswered and (feeder := self._unanswered[0].feeder):
            feeder.pause_reading()

    def resume_writing(self) -> None:
        if self._unanswered and (feeder := self._unanswered[0].feeder):
            feeder.resume_reading()
        self._read_on()
        self._wake()

    def review(self, now: float, patience: float, idle_patience: float) -> None:
        """Ends the connection if the client keeps it waiting. This costs less than timers."""
        exchange = self._unanswered[0] if self._unanswered else None
        unsent = self._transport.get_write_buffer_size()
        if exchange and exchange.complete and not unsent:
            self._progress_at = now
            return
        # A head's bytes do not count, or a stranger could stay for ever by sending them slowly.
        progress = self._answered, bool(exchange), exchange.body_bytes if exchange else 0, unsent
        if progress != self._progress:
            self._progress, self._progress_at = progress, now
        elif now - self._progress_at > (patience if exchange or unsent else idle_patience):
            if exchange and not unsent:
                self._requests.reject(Refusal(408, f"The body stopped coming for {patience:g} s."))
            else:
                self._transport.abort()

    def take_no_more(self) -> None:
        """The reply to its present or next request is the last."""
        self._last_call = True
        if self._unanswered:
            self._unanswered[0].keep_alive = False

    def abort(self) -> None:
        self._transport.abort()

    async def _serve(self) -> None:
        unanswered, transport = self._unanswered, self._transport
        while True:
            while not unanswered or transport.get_write_buffer_size():
                self._waiter = self._loop.create_future()
                await self._waiter
            exchange = unanswered[0]
            if self._last_call:
                exchange.keep_alive = False
            try:
                if exchange.problem and not exchange.method:
                    exchange.refuse(exchange.problem, dialect_of(exchange.path))
                else:
                    await self._handler(exchange)
            except Exception:
                logger.exception("Cannot answer %s %r.", exchange.method, exchange.path)
                if exchange.answered:
                    transport.abort()
                    return
                failure = Refusal(500, "The router failed. Its log says why.")
                exchange.refuse(failure, dialect_of(exchange.path))
            unanswered.popleft()
            self._answered += 1
            if not exchange.keep_alive:
                self._close(still_sending=bool(unanswered) or not exchange.complete)
                return
            self._read_on()

    def _is_ahead(self) -> bool:
        """Whether what it sends now must wait for its turn, with no key checked."""
        return len(self._unanswered) > 1 or self._transport.get_write_buffer_size() > 0

    def _read_on(self) -> None:
        if self._read_ahead and not self._is_ahead():
            self._read_ahead = 0
            self._transport.resume_reading()

    def _close(self, *, still_sending: bool) -> None:
        self._outlet.flush()
        self._requests.stop()
        self._unanswered.clear()
        if still_sending and not self._transport.is_closing():
            # Closing on unread bytes resets the connection, and the client would lose the reply.
            self._transport.write_eof()
            self._transport.resume_reading()
        else:
            self._transport.close()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
