"""One request, and the reply to it."""

import asyncio
import functools
import time
from collections.abc import Callable
from email.utils import formatdate
from http.client import responses

from router.errors import Dialect, Refusal
from router.http.outlet import Outlet

# A million tokens take 4 MB as English, and up to 12 MB as escaped Chinese.
MAX_BODY_BYTES = 32 * 2**20

Headers = list[tuple[str, str]]
JSON = ("content-type", "application/json")


class Exchange:
    """It begins with the request's head, so that a caller can be refused before its body is kept.

    The reply is one `respond` or `refuse`, or else `begin_stream`, any `write` and `end_stream`.
    """

    tenant = ""  # once its key is known to be valid
    status = 0  # of the reply
    broken = False  # the reply failed, whatever its status says
    complete = False  # the whole request has arrived
    answered = False  # the reply has begun
    body_bytes = 0
    problem: Refusal | None = None  # why the request cannot be read
    feeder: asyncio.ReadTransport | None = None  # paused while the client is behind
    more_headers = ""  # whole lines, for whatever the reply turns out to be
    meter: Callable[[int], None] | None = None  # is told each piece's size, and may refuse it
    _waiter: asyncio.Future[None] | None = None

    def __init__(
        self,
        outlet: Outlet,
        source: str,
        method: str,
        path: str,
        headers: dict[bytes, bytes],
        *,
        is_http_1_1: bool,
        keep_alive: bool,
    ) -> None:
        self.arrived = time.monotonic()
        self.source = source  # the client's address
        self.method = method
        self.path = path
        self.headers = headers  # by their names in lower case
        self.keep_alive = keep_alive and is_http_1_1
        self._outlet = outlet
        self._is_http_1_1 = is_http_1_1
        self._body = bytearray()  # a list of tiny chunks would take many times their size

    async def read_body(self) -> bytes:
        if not self.complete and not self.problem:
            self._check_size(int(self.headers.get(b"content-length", 0)))
            expects = self.headers.get(b"expect", b"").lower() == b"100-continue"
            if expects and self._is_http_1_1:
                self._outlet.send(b"HTTP/1.1 100 Continue\r\n\r\n")
            self._waiter = asyncio.get_running_loop().create_future()
            await self._waiter
        if self.problem:
            raise self.problem
        body = bytes(self._body)
        self._body.clear()
        return body

    def respond(self, status: int, headers: Headers, body: bytes) -> None:
        head = self._head(status, headers, f"content-length: {len(body)}\r\n")
        self._outlet.send(head if self.method == "HEAD" else head + body)

    def refuse(self, refusal: Refusal, dialect: Dialect) -> None:
        headers = [JSON]
        if refusal.status == 401:
            headers.append(("www-authenticate", "Bearer"))
        elif refusal.status in (429, 503):
            headers.append(("retry-after", str(refusal.retry_seconds)))
        self.respond(refusal.status, headers, dialect.error_body(refusal))

    def begin_stream(
        self, status: int, headers: Headers, feeder: asyncio.ReadTransport | None
    ) -> None:
        # HTTP/1.0 has no chunks: its reply ends when the connection does.
        framing = "transfer-encoding: chunked\r\n" if self._is_http_1_1 else ""
        self._outlet.send(self._head(status, headers, framing))
        self.feeder = feeder
        if feeder and self._outlet.is_behind:
            feeder.pause_reading()

    def write(self, data: bytes) -> None:
        """`data` must not be empty."""
        self._outlet.send(b"%x\r\n%b\r\n" % (len(data), data) if self._is_http_1_1 else data)

    def end_stream(self) -> None:
        self.feeder = None
        if self._is_http_1_1:
            self._outlet.send(b"0\r\n\r\n")

    def receive(self, piece: bytes) -> None:
        """Raises Refusal once the body is too large."""
        self.body_bytes += len(piece)
        self._check_size(self.body_bytes)
        if self.meter:
            self.meter(len(piece))
        self._body += piece

    def end_request(self, problem: Refusal | None) -> None:
        self.complete, self.problem = problem is None, problem
        if problem:
            self._body.clear()
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _check_size(self, size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise Refusal(413, f"The request is larger than {MAX_BODY_BYTES // 2**20} MiB.")

    def _head(self, status: int, headers: Headers, framing: str) -> bytes:
        self.answered, self.status = True, status
        # The rest of a body may never come, and the next request would be taken for it.
        self.keep_alive &= self.complete
        head = _first_lines(status, int(time.time()))
        for name, value in headers:
            head += f"{name}: {value}\r\n"
        closing = "" if self.keep_alive else "connection: close\r\n"
        return f"{head}{self.more_headers}{framing}{closing}\r\n".encode()


@functools.lru_cache(maxsize=16)
def _first_lines(status: int, second: int) -> str:
    date = formatdate(second, usegmt=True)
    return f"HTTP/1.1 {status} {responses.get(status, '')}\r\ndate: {date}\r\n"
