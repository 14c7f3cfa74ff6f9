"""Pods that cost next to nothing: each route has a fixed reply.

vllm-router's kv_aware has the pod tokenise each request. Here that reply is fixed too, so the work
which Keepwarm does itself is free for its opponent.
"""

import asyncio
import hashlib
import itertools
import json
import sys
import time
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
_TICK_SECONDS = 0.01
_START_BYTES = 4096  # of a request: enough for its options, or for the whole of a small chat
EVENTS_SENT_PATH = "/events-sent"
DEVICE_BLOCKS = 10_000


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
    def __init__(self, model: Path, stream_events: int) -> None:
        self.model = model
        self.stream_events = stream_events
        self.streams: dict[asyncio.Transport, int] = {}  # and the events that each has left
        self.events_sent = 0
        chats = (chat(model, size) for size in SIZES_KB)
        self.renderings = {
            len(each.body): _reply(
                {"token_ids": each.tokens, "sampling_params": {}, "model": MODEL}
            )
            for each in chats
        }

    def fixed_replies(
        self, incarnation: str, event_port: str, replay_port: str
    ) -> dict[str, bytes]:
        tokenizer = (self.model / "tokenizer.json").read_bytes()
        info = PodInfo(
            incarnation=incarnation,
            namespace=MODEL,
            block_size=BLOCK_TOKENS,
            max_model_len=2**17,
            device_blocks=DEVICE_BLOCKS,
            host_blocks=100_000,
            tokenizer_digest=hashlib.sha256(tokenizer).hexdigest(),
            chat_template=chat_template(self.model),
            tool_chat_template=None,
            content_format="string",
            template_variables={},
        )
        events = {
            "publisher": "zmq",
            "enable_kv_cache_events": True,
            "endpoint": f"tcp://127.0.0.1:{event_port}",
            "replay_endpoint": f"tcp://127.0.0.1:{replay_port}",
            "topic": incarnation,
        }
        return {
            # By these two, vllm-router finds a pod's cache events.
            "/get_server_info": _reply({"model_id": MODEL, "kv_block_size": BLOCK_TOKENS}),
            "/kv_event_sources": _reply({"0": events}),
            "/health": _reply(b""),
            "/v1/models": _reply({"object": "list", "data": [{"id": MODEL, "object": "model"}]}),
            POD_INFO_PATH: _reply(info),
            TOKENIZER_PATH: _reply(tokenizer),
        }

    async def send_events(self, event_seconds: float) -> None:
        """Slow streams take turns, since separate pods do not keep in step."""
        turns = max(1, round(event_seconds / _TICK_SECONDS))
        due = 0.0
        for turn in itertools.cycle(range(turns)):
            due = max(due + _TICK_SECONDS, time.monotonic() + _TICK_SECONDS / 2)
            await asyncio.sleep(due - time.monotonic())
            for transport, left in list(self.streams.items())[turn::turns]:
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
        if len(self._start) < _START_BYTES:
            self._start += piece[:_START_BYTES]

    def on_message_complete(self) -> None:
        backend = self._backend
        if self._path == "/v1/chat/completions":
            start = self._start.replace(b" ", b"")
            if b'"stream":true' not in start:
                reply = _WHOLE
            elif b'"max_tokens":1,' in start:
                reply = _STREAM_HEAD + _EVENT + _STREAM_END
            else:
                reply, backend.streams[self._transport] = _STREAM_HEAD, backend.stream_events - 1
        elif self._path == "/v1/chat/completions/render":
            reply = backend.renderings[min(backend.renderings, key=lambda s: abs(s - self._size))]
        elif self._path == EVENTS_SENT_PATH:
            reply = _reply(backend.events_sent)
        else:
            reply = self._fixed_replies.get(self._path, _NOT_FOUND)
        self._transport.write(reply)


async def serve(model: Path, event_seconds: float, stream_events: int, pods: list[str]) -> None:
    """A pod is its port, which is also its incarnation, and the two ports of its cache events."""
    backend = Backend(model, stream_events)

    async def listen(pod: str) -> None:
        port, event_port, replay_port = pod.split(",")
        replies = backend.fixed_replies(port, event_port, replay_port)
        await asyncio.get_running_loop().create_server(
            lambda: Caller(backend, replies), "127.0.0.1", int(port), backlog=1024
        )

    await asyncio.gather(*map(listen, pods), backend.send_events(event_seconds))


if __name__ == "__main__":
    uvloop.run(serve(Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]))
