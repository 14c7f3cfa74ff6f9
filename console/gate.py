"""Stands before Django, and lets a request have a thread only once it is whole and within bounds.

Django would wait for a body with no deadline, and spool an upload of any size to disk before it
asks who sent it.
"""

import asyncio
import contextlib
import json
from collections.abc import Iterator
from http import HTTPStatus
from wsgiref.types import WSGIApplication

from console.bridge import Bridge, Receive, Reply, Scope, Send
from deployments.units import KIB, MIB

BODY_SECONDS = 30.0
MOST_HEAD_BYTES = 64 * KIB
MOST_WAITING = 1024  # requests that are whole, and have yet to be answered
# A body that is larger than any form needs a place, so that those under way cannot fill the memory.
SMALL_BODY_BYTES, MOST_LARGE_BODIES = 64 * KIB, 16


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Places:
    def __init__(self, most: int, what: str) -> None:
        self._free, self._refusal = most, f"The console has {most:,} {what} under way. Try again."

    @contextlib.contextmanager
    def take(self) -> Iterator[None]:
        if not self._free:
            raise _Refusal(HTTPStatus.TOO_MANY_REQUESTS, self._refusal)
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1


class Gate:
    def __init__(
        self, site: WSGIApplication, most_body_bytes: int, body_seconds: float = BODY_SECONDS
    ) -> None:
        self._bridge = Bridge(site)
        self._most_body_bytes, self._body_seconds = most_body_bytes, body_seconds
        self._large_bodies = _Places(MOST_LARGE_BODIES, "large bodies")
        self._waiting = _Places(MOST_WAITING, "requests")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply = Reply(receive, send)
        try:
            with contextlib.ExitStack() as places:
                self._check_head(scope)
                body = await self._receive(receive, places)
                places.enter_context(self._waiting.take())
                await self._bridge.answer(scope, body, reply)
        except _Refusal as refusal:
            await _refuse(refusal, scope, reply)

    def _check_head(self, scope: Scope) -> None:
        if sum(len(name) + len(value) for name, value in scope["headers"]) > MOST_HEAD_BYTES:
            problem = f"A request's headers may have {MOST_HEAD_BYTES // KIB} KiB."
            raise _Refusal(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, problem)
        self._check_size(int(dict(scope["headers"]).get(b"content-length", 0)))

    async def _receive(self, receive: Receive, places: contextlib.ExitStack) -> bytes:
        body, more = bytearray(), True
        try:
            async with asyncio.timeout(self._body_seconds):
                while more:
                    if (message := await receive())["type"] == "http.disconnect":
                        raise _Refusal(HTTPStatus.BAD_REQUEST, "The body broke off.")
                    piece, more = message["body"], message["more_body"]
                    if len(body) <= SMALL_BODY_BYTES < len(body) + len(piece):
                        places.enter_context(self._large_bodies.take())
                    body += piece
                    self._check_size(len(body))
        except TimeoutError:
            problem = f"The body did not arrive within {self._body_seconds:g} s."
            raise _Refusal(HTTPStatus.REQUEST_TIMEOUT, problem) from None
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self._most_body_bytes:
            problem = f"A body may have {self._most_body_bytes / MIB:g} MiB."
            raise _Refusal(HTTPStatus.CONTENT_TOO_LARGE, problem)


async def _refuse(refusal: _Refusal, scope: Scope, reply: Reply) -> None:
    text, kind = str(refusal), "text/plain; charset=utf-8"
    if scope["path"].startswith("/api/"):
        text, kind = json.dumps({"detail": text}), "application/json"
    headers = [("Content-Type", kind), ("Connection", "close")]
    if refusal.status == HTTPStatus.TOO_MANY_REQUESTS:
        headers.append(("Retry-After", "1"))
    reply.start(str(refusal.status.value), headers)
    await reply.write(text.encode())
