"""Clients that keep streams open, and count the chunks that each one gets."""

import asyncio
from functools import partial
from multiprocessing.connection import Connection
from typing import cast

import uvloop

from benchmarks.router_alone.opponent import HOST
from benchmarks.router_alone.sides import CHAT_PATH
from benchmarks.router_alone.workload import NUMBER, Chat

_OPENED_AT_ONCE = 1000  # a burst of cold prompts that the router's queue has room for


class Reader(asyncio.Protocol):
    def __init__(self, request: bytes) -> None:
        self._request = request
        self.begun = asyncio.Event()
        self.chunks = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        cast(asyncio.Transport, transport).write(self._request)

    def data_received(self, data: bytes) -> None:
        self.chunks += data.count(b'"delta"')
        self.begun.set()


def keep_open(port: int, key: str, chat: Chat, count: int, orders: Connection) -> None:
    """Says when all have begun. Asked again, it gives each one's chunks since the last time."""

    async def run() -> None:
        loop, readers = asyncio.get_running_loop(), []
        for number in range(count):
            body = chat.body.replace(NUMBER, str(number)).encode()
            head = f"POST {CHAT_PATH} HTTP/1.1\r\nhost: {HOST}\r\nx-api-key: {key}\r\n"
            request = f"{head}content-length: {len(body)}\r\n\r\n".encode() + body
            _, reader = await loop.create_connection(partial(Reader, request), HOST, port)
            readers.append(reader)
            if len(readers) % _OPENED_AT_ONCE == 0 or len(readers) == count:
                for reader in readers[-_OPENED_AT_ONCE:]:
                    await reader.begun.wait()

        def report() -> None:
            orders.recv()
            orders.send([reader.chunks for reader in readers])
            for reader in readers:
                reader.chunks = 0

        orders.send(None)
        loop.add_reader(orders.fileno(), report)
        await asyncio.Event().wait()

    uvloop.run(run())
