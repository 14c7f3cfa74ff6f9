"""ASGI middleware that keeps every route of a pod, but its health probe, behind the secret."""

import hmac
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

_REFUSAL = b'{"error":{"message":"Unauthorized","type":"authentication_error","code":401}}'
_REFUSAL_HEADERS = [
    (b"content-type", b"application/json"),
    (b"content-length", b"%d" % len(_REFUSAL)),
    (b"www-authenticate", b"Bearer"),
]


class Guard:
    def __init__(self, app: App, secret: str) -> None:
        self._app = app
        self._expected = f"Bearer {secret}".encode()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if self._admits(scope):
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await _refuse("http", send)
        elif "websocket.http.response" in scope.get("extensions", {}):
            await _refuse("websocket.http", send)
        else:
            await send({"type": "websocket.close"})

    def _admits(self, scope: Message) -> bool:
        if scope["type"] == "lifespan":
            return True
        if scope.get("method") == "GET" and scope["path"] == "/health":
            return True
        given = dict(scope["headers"]).get(b"authorization", b"")
        return hmac.compare_digest(given, self._expected)


async def _refuse(kind: str, send: Send) -> None:
    await send({"type": f"{kind}.response.start", "status": 401, "headers": _REFUSAL_HEADERS})
    await send({"type": f"{kind}.response.body", "body": _REFUSAL})
