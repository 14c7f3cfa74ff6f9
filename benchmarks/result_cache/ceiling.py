"""An RSGI application that reads the body and gives a fixed reply."""

from typing import Any

_HEADERS = [("content-type", "application/json"), ("cache-status", "fixed")]
_BODY = b'{"content": "%s"}' % (b"word " * 40)  # as long as the back end's


async def app(scope: object, protocol: Any) -> None:
    await protocol.read()
    protocol.write_bytes(200, _HEADERS, _BODY)
