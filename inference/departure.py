"""ASGI middleware with which a pod that is told to leave sends routers elsewhere, and goes on
answering those that have nowhere else to go."""

import time
from collections.abc import Sequence

import msgspec

from inference.guard import App, Message, Receive, Send
from inference.index import INHERIT_PATH, LEAVE_PATH, LEAVING_STATUS, Lull


class Departure:
    def __init__(self, app: App) -> None:
        self._app = app
        self._is_leaving = False
        self._running = 0
        self._answered_at = self._checked_at = 0.0

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        call = scope.get("method"), scope.get("path")
        if self._is_leaving:
            send = _closing(send)
        if call == ("POST", LEAVE_PATH):
            await _reply(send, 200, msgspec.json.encode(self._leave()))
        elif call == ("GET", "/health") and self._is_leaving:
            if b"authorization" in dict(scope["headers"]):  # a router's, and not a kubelet's
                self._checked_at = time.monotonic()
            await _reply(send, LEAVING_STATUS, b"")
        elif call[0] == "POST" and call[1] != INHERIT_PATH:
            self._running += 1
            try:
                await self._app(scope, receive, send)
            finally:
                self._running -= 1
                self._answered_at = time.monotonic()
        else:
            await self._app(scope, receive, send)

    def _leave(self) -> Lull:
        now = time.monotonic()
        if not self._is_leaving:
            self._is_leaving = True
            self._answered_at = self._checked_at = now
        return Lull(0 if self._running else now - self._answered_at, now - self._checked_at)


def _closing(send: Send) -> Send:
    """The caller's next connection may reach the pod's successor, which has the same address."""

    async def send_last(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers: Sequence[tuple[bytes, bytes]] = message.get("headers", ())
            message["headers"] = [*headers, (b"connection", b"close")]
        await send(message)

    return send_last


async def _reply(send: Send, status: int, body: bytes) -> None:
    headers = [(b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
