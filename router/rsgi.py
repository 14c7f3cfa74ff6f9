"""Reading a request and writing a whole reply, as Granian's RSGI has them."""

import asyncio
from collections.abc import AsyncIterable, Awaitable
from typing import Protocol

from granian.rsgi import Scope

from router.errors import Dialect, Refusal

# A million tokens take 4 MB as English, and up to 12 MB as escaped Chinese.
MAX_BODY_BYTES = 32 * 2**20

Headers = list[tuple[str, str]]
JSON = ("content-type", "application/json")


class Writer(Protocol):
    def write_bytes(self, data: bytes) -> Awaitable[None]: ...


class Exchange(Protocol):
    """The second argument of an RSGI application, for which Granian exports no type."""

    def read(self) -> Awaitable[bytes]: ...
    def reader(self) -> AsyncIterable[bytes]: ...
    def watch(self) -> asyncio.Future[None]: ...
    def write_bytes(self, status: int, headers: Headers, body: bytes) -> None: ...
    def writer(self, status: int, headers: Headers) -> Writer: ...


async def read_body(scope: Scope, exchange: Exchange) -> bytes:
    length = scope.headers.get("content-length")
    if length and int(length) <= MAX_BODY_BYTES and "transfer-encoding" not in scope.headers:
        return await exchange.read()
    body = bytearray()
    async for piece in exchange.reader():
        body += piece
        if len(body) > MAX_BODY_BYTES:
            raise Refusal(413, f"The request is larger than {MAX_BODY_BYTES // 2**20} MiB.")
    return bytes(body)


def refuse(exchange: Exchange, refusal: Refusal, dialect: Dialect) -> None:
    headers = [JSON]
    if refusal.status == 401:
        headers.append(("www-authenticate", "Bearer"))
    elif refusal.status in (429, 503):
        headers.append(("retry-after", str(refusal.retry_seconds)))
    exchange.write_bytes(refusal.status, headers, dialect.error_body(refusal))
