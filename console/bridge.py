"""Runs Django's WSGI application on a few threads, for requests that have come in by ASGI.

Granian's own WSGI cannot give up on a body, and takes a client's X_Forwarded_For for the proxy's
X-Forwarded-For. Django's own ASGI would take a new thread and database connection for each request.
"""

import asyncio
import contextlib
import io
import sys
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from wsgiref.types import WSGIApplication, WSGIEnvironment

from django.http import StreamingHttpResponse

THREADS = 10

Scope = dict[str, Any]
Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class Reply:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self._loop = asyncio.get_running_loop()
        self._head: Message | None = None

    def start(self, status: str, headers: list[tuple[str, str]], *_: Any) -> Any:
        encoded = [(name.encode(), value.encode("latin-1")) for name, value in headers]
        self._head = {"type": "http.response.start", "status": int(status[:3]), "headers": encoded}

    async def write(self, piece: bytes, more: bool = False) -> None:
        if head := self._head:
            self._head = None
            await self._send(head)
        await self._send({"type": "http.response.body", "body": piece, "more_body": more})

    def stream(self, pieces: Iterable[bytes]) -> None:
        """From a thread, until the pieces end or their reader leaves."""
        left = asyncio.run_coroutine_threadsafe(self._left(), self._loop)
        try:
            for piece in pieces:
                if left.done():
                    return
                asyncio.run_coroutine_threadsafe(self.write(piece, more=True), self._loop).result()
        finally:
            left.cancel()

    async def _left(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass


class Bridge:
    def __init__(self, site: WSGIApplication) -> None:
        self._site = site
        self._threads = ThreadPoolExecutor(THREADS)

    async def answer(self, scope: Scope, body: bytes, reply: Reply) -> None:
        loop, environ = asyncio.get_running_loop(), _environ(scope, body)
        await reply.write(await loop.run_in_executor(self._threads, self._run, environ, reply))

    def _run(self, environ: WSGIEnvironment, reply: Reply) -> bytes:
        """Gives what is left to send, so that a slow reader holds no thread."""
        response: Any = self._site(environ, reply.start)
        # Closed on this thread, since it is this thread's database connection that Django checks.
        with (
            contextlib.closing(response) if hasattr(response, "close") else contextlib.nullcontext()
        ):
            if not isinstance(response, StreamingHttpResponse):
                return b"".join(response)
            reply.stream(response)  # streams are bounded by seats
            return b""


def _environ(scope: Scope, body: bytes) -> WSGIEnvironment:
    environ: WSGIEnvironment = {}
    for name, value in scope["headers"]:
        if b"_" not in name:
            key, text = "HTTP_" + name.decode().upper().replace("-", "_"), value.decode("latin-1")
            environ[key] = f"{environ[key]},{text}" if key in environ else text
    return environ | {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": scope["path"].encode().decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "CONTENT_TYPE": environ.get("HTTP_CONTENT_TYPE", ""),
        "CONTENT_LENGTH": str(len(body)),
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": scope["client"][0],
        "wsgi.input": io.BytesIO(body),
        "wsgi.errors": sys.stderr,
        "wsgi.url_scheme": scope["scheme"],
    }
