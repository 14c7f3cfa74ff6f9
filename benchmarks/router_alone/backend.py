"""Pods that cost next to nothing: each route has a fixed reply.

vllm-router's kv_aware has the pod tokenise each request. Here that reply is fixed too, so the work
which Keepwarm does itself is free for its opponent.
"""

import asyncio
import hashlib
import json
import sys
from pathlib import Path
from typing import cast

import httptools
import msgspec
import uvloop

from benchmarks.router_alone.workload import (
    BLOCK_TOKENS,
    MODEL,
    SIZES_KB,
    chat,
    chat_template,
)
from inference.index import POD_INFO_PATH, TOKENIZER_PATH, PodInfo

# A stream gets one event at a time, as from a model, so that no router can merge them.
STREAM_EVENTS = 100
EVENT_SECONDS = 0.01
EVENTS_SENT_PATH = "/events-sent"


def _reply(content: object) -> bytes:
    body = content if isinstance(content, bytes) else msgspec.json.encode(content)
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % len(body) + body


def _event(data: str) -> bytes:
    event = f"data: {data}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(event), event)


_ANSWER = {"id": "chatcmpl-0123456789abcdef", "created": 1, "model": MODEL}
_WORD = {"role": "assistant", "content": " word"}
_USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
_WHOLE = _reply(
    _ANSWER | {"choices": [{"message": _WORD, "finish_reason": "stop"}], "usage": _USAGE}
)
_EVENT = _event(json.dumps(_ANSWER | {"choices": [{"delta": _WORD, "finish_reason": None}]}))
_STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
)
_STREAM_END = _event("[DONE]") + b"0\r\n\r\n"
_NOT_FOUND = b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n"


class Backend:
    def __init__(self, model: Path) -> None:
        self.model = model
        self.streams: dict[asyncio.Transport, int] = {}  # and the events that each has left
        self.events_sent = 0
        chats = (chat(model, size) for size in SIZES_KB)
        self.renderings = {
            len(each.body): _reply(
                {"token_ids": each.tokens, "sampling_params": {}, "model": MODEL}
            )
            for each in chats
        }

    def fixed_replies(self, incarnation: str) -> dict[str, bytes]:
        tokenizer = (self.model / "tokenizer.json").read_bytes()
        info = PodInfo(
            incarnation=incarnation,
            namespace=MODEL,
            block_size=BLOCK_TOKENS,
            max_model_len=2**17,
            device_blocks=10_000,
            host_blocks=10_000,
            tokenizer_digest=hashlib.sha256(tokenizer).hexdigest(),
            chat_template=chat_template(self.model),
            tool_chat_template=None,
            content_format="string",
            template_variables={},
        )
        return {
            "/health": _reply(b""),
            "/v1/models": _reply({"object": "list", "data": [{"id": MODEL, "object": "model"}]}),
            POD_INFO_PATH: _reply(info),
            TOKENIZER_PATH: _reply(tokenizer),
        }

    async def send_events(self) -> None:
        while True:
            await asyncio.sleep(EVENT_SECONDS)
            for transport, left in list(self.streams.items()):
                transport.write(_EVENT if left else _STREAM_END)
                self.events_sent += 1
                self.streams[transport] -= 1
                if not left:
                    del self.streams[transport]


class Caller(asyncio.Protocol):
    def __init__(self, backend: Backend, fixed_replies: dict[str, bytes]) -> None:
        self._backend = backend
        self._fixed_replies = fixed_replies
        self._parser = httptools.HttpRequestParser(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._backend.streams.pop(self._transport, None)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, url: bytes) -> None:
        self._path, self._size, self._start = url.decode(), 0, b""

    def on_body(self, piece: bytes) -> None:
        self._size += len(piece)
        if self._size < 4096:  # only the smallest chats are streamed
            self._start += piece

    def on_message_complete(self) -> None:
        backend = self._backend
        if self._path == "/v1/chat/completions":
            reply = _WHOLE
            if b'"stream":true' in self._start.replace(b" ", b""):
                reply, backend.streams[self._transport] = _STREAM_HEAD, STREAM_EVENTS - 1
        elif self._path == "/v1/chat/completions/render":
            reply = backend.renderings[min(backend.renderings, key=lambda s: abs(s - self._size))]
        elif self._path == EVENTS_SENT_PATH:
            reply = _reply(backend.events_sent)
        else:
            reply = self._fixed_replies.get(self._path, _NOT_FOUND)
        self._transport.write(reply)


async def serve(model: Path, ports: list[str]) -> None:
    """A pod's incarnation is its port."""
    backend = Backend(model)

    async def listen(port: str) -> None:
        replies = backend.fixed_replies(port)
        await asyncio.get_running_loop().create_server(
            lambda: Caller(backend, replies), "127.0.0.1", int(port), backlog=1024
        )

    await asyncio.gather(*map(listen, ports), backend.send_events())


if __name__ == "__main__":
    uvloop.run(serve(Path(sys.argv[1]), sys.argv[2:]))
