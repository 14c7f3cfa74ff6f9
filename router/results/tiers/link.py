"""One connection to Redis that all callers share, with their commands pipelined.

redis-py's clients take a pooled connection for each command and close it on a timeout, so a slow
moment would end in a rush of reconnections. Here a caller that gives up costs nothing, and a reply
goes from hiredis to its caller in one turn of the loop.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import hiredis
from redis import ResponseError
from redis.connection import parse_url

from router.results.tiers.waiting import within

Command = tuple[bytes | str | int | float, ...]
Replies = list[Any]  # one for each command; a ResponseError for one that was refused

_UNSENT_BYTES = 16 * 2**20
_pack = cast(Callable[[Command], bytes], hiredis.pack_command)


class _Call(NamedTuple):
    answer: asyncio.Future[Replies | None]
    replies: Replies
    commands: int


class Link(asyncio.Protocol):
    """Opened at most once."""

    def __init__(self) -> None:
        self.stalled = False  # a call ran out of time, and Redis has said nothing since
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._reader = hiredis.Reader(replyError=ResponseError)
        self._calls: deque[_Call] = deque()

    @property
    def is_open(self) -> bool:
        return self._transport is not None and not self._transport.is_closing()

    async def open(self, url: str) -> None:
        """Raises OSError."""
        address = parse_url(url)  # type: ignore[no-untyped-call]
        await self._loop.create_connection(lambda: self, address["host"], address.get("port", 6379))
        greeting: list[Command] = [("AUTH", address["password"])] if "password" in address else []
        for reply in await self.send([*greeting, ("PING",)]) or ["it closed the connection"]:
            if not isinstance(reply, bytes):
                raise ConnectionRefusedError(str(reply))

    def close(self) -> None:
        if self._transport:
            self._transport.abort()

    def send(self, commands: Sequence[Command]) -> asyncio.Future[Replies | None]:
        """The answer is None if the connection is down, or too far behind."""
        answer: asyncio.Future[Replies | None] = self._loop.create_future()
        transport = self._transport if self.is_open else None
        if not commands:
            answer.set_result([])
        elif transport is None or transport.get_write_buffer_size() > _UNSENT_BYTES:
            answer.set_result(None)
        else:
            self._calls.append(_Call(answer, [], len(commands)))
            transport.write(b"".join(map(_pack, commands)))
        return answer

    async def ask(self, commands: Sequence[Command], seconds: float) -> Replies | None:
        """Once one call has run out of time, no other waits until Redis is heard from again."""
        if self.stalled:
            return None
        return await within(self.send(commands), seconds, self._stall)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        while self._calls:
            if not (answer := self._calls.popleft().answer).done():
                answer.set_result(None)

    def data_received(self, data: bytes) -> None:
        """If what it is sent makes no sense, this raises and the loop closes the connection."""
        self.stalled = False
        self._reader.feed(data)
        while (reply := self._reader.gets()) is not False:
            call = self._calls[0]
            call.replies.append(reply)
            if len(call.replies) == call.commands:
                self._calls.popleft()
                if not call.answer.done():
                    call.answer.set_result(call.replies)

    def _stall(self) -> None:
        self.stalled = True
