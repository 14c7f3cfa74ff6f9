"""HTTP/1.1 to one pod, on the event loop's own sockets.

A pod aborts a request when its connection closes, so a request must be able to close its own at any
moment, also before the pod has sent a header.
"""

import asyncio
import time
from collections.abc import Callable
from typing import cast
from urllib.parse import urlsplit

import httptools

CONNECT_SECONDS = 3
# vLLM closes a connection that has been idle for 5 s, and a request must not cross that.
IDLE_SECONDS = 3


class PodFailure(Exception):
    """The pod could not be reached, or broke off."""


class PodSilent(PodFailure):
    """The pod sent nothing for too long."""


class Connection(asyncio.Protocol):
    """Carries one reply at a time. The `on_` methods are the parser's callbacks."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._pieces: list[bytes] = []
        self.on_body = self._pieces.append
        self._parser = httptools.HttpResponseParser(self)
        self._sink: Callable[[bytes], None] | None = None
        self._waiter: asyncio.Future[None] | None = None
        self.failure: PodFailure | None = None
        self.status = 0
        self.content_type = ""
        self.complete = False
        self.reusable = False
        self.movable = False  # another pod could still be asked instead
        self.active_at = 0.0

    def send(self, head: bytes, body: bytes) -> None:
        self.complete = self.reusable = self.movable = False
        self.content_type = ""
        self.active_at = time.monotonic()
        # Writing a batch of requests after preparing them all keeps the processor's caches warm.
        self._loop.call_soon(self._write, head, body)

    async def read(self) -> bytes:
        """All of the body that has arrived, or nothing at its end. The head is known by then."""
        while not self._pieces and not self.complete:
            if self.failure:
                raise self.failure
            self._waiter = self._loop.create_future()
            await self._waiter
        data = b"".join(self._pieces)
        self._pieces.clear()
        return data

    async def forward(self, sink: Callable[[bytes], None]) -> None:
        """Gives `sink` the rest of the body as it arrives, without waking the task until its end.

        The transport may be paused meanwhile, by one who cannot keep up.
        """
        if self._pieces:
            sink(await self.read())
        self._sink = sink
        try:
            await self.read()
        finally:
            self._sink = None
            self.transport.resume_reading()

    @property
    def drained(self) -> bool:
        return self.complete and not self._pieces

    async def read_all(self) -> bytes:
        pieces = []
        while not self.drained:
            pieces.append(await self.read())
        return b"".join(pieces)

    def fail(self, failure: PodFailure) -> None:
        if not self.failure:
            self.failure = failure
            self.transport.abort()
            self._wake()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self.fail(PodFailure("it closed the connection"))
        del self._parser  # the two refer to each other

    def data_received(self, data: bytes) -> None:
        self.active_at = time.monotonic()
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError:
            self.fail(PodFailure("its answer was not HTTP"))
            return
        pieces = self._pieces
        if pieces and self._sink:
            self._sink(b"".join(pieces))
            pieces.clear()
        if pieces or self.complete:
            self._wake()

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"content-type":
            self.content_type = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        self.status = self._parser.get_status_code()

    def on_message_complete(self) -> None:
        self.complete = True
        self.reusable = self._parser.should_keep_alive()

    def _write(self, head: bytes, body: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.writelines((head, body))

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)


class Upstream:
    """A pod's connections. None of a client's headers is passed on."""

    def __init__(self, url: str, secret: str) -> None:
        address = urlsplit(url)
        if address.scheme != "http" or not address.hostname:
            raise ValueError(f"A pod's URL must look like http://host:port, and {url} does not.")
        self._address = address.hostname, address.port or 80
        self._headers = (
            f"host: {address.netloc}\r\nauthorization: Bearer {secret}\r\n"
            "content-type: application/json\r\n"
        )
        self._idle: list[Connection] = []
        self._busy: set[Connection] = set()

    async def send(self, method: str, path: str, body: bytes = b"") -> Connection:
        """The caller must `release` the connection."""
        connection = self._reuse() or await self._connect()
        self._busy.add(connection)
        head = f"{method} {path} HTTP/1.1\r\n{self._headers}content-length: {len(body)}\r\n\r\n"
        connection.send(head.encode(), body)
        return connection

    def release(self, connection: Connection) -> None:
        self._busy.remove(connection)
        if connection.reusable and connection.drained:
            self._idle.append(connection)
        else:
            connection.transport.abort()

    async def fetch(self, method: str, path: str, body: bytes = b"") -> tuple[int, bytes]:
        connection = await self.send(method, path, body)
        try:
            content = await connection.read_all()
            return connection.status, content
        finally:
            self.release(connection)

    def end_silent(self, seconds: float) -> None:
        """Called now and then, which costs less than a timer for each read."""
        now = time.monotonic()
        for connection in self._busy:
            if not connection.transport.is_reading():
                connection.active_at = now  # it is the client that is slow
            elif connection.active_at < now - seconds:
                connection.fail(PodSilent(f"it sent nothing for {seconds:g} s"))

    def end_movable(self, reason: str) -> None:
        for connection in self._busy:
            if connection.movable:
                connection.fail(PodFailure(reason))

    def close(self, reason: str) -> None:
        for connection in (*self._idle, *self._busy):
            connection.fail(PodFailure(reason))

    def _reuse(self) -> Connection | None:
        while self._idle:
            connection = self._idle.pop()
            if not connection.failure and time.monotonic() - connection.active_at < IDLE_SECONDS:
                return connection
            connection.transport.abort()
        return None

    async def _connect(self) -> Connection:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                loop = asyncio.get_running_loop()
                _, connection = await loop.create_connection(Connection, *self._address)
        except OSError as error:
            raise PodFailure("it accepts no connection") from error
        return connection
