"""One connection to Redis that all callers share, with their commands pipelined.

redis-py's clients take a pooled connection for each command and close it on a timeout, so a slow
moment would end in a rush of reconnections. Here a caller that gives up costs nothing.
"""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from redis import ResponseError
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection

from router.results.tiers.waiting import within

Command = tuple[bytes | str | int | float, ...]
Replies = list[Any]  # one for each command; a ResponseError for one that was refused

_UNANSWERED_BYTES = 16 * 2**20


class _Call(NamedTuple):
    answer: asyncio.Future[Replies | None]
    replies: Replies
    commands: int
    size: int


class Link:
    def __init__(self) -> None:
        self.stalled = False  # a call ran out of time, and Redis has said nothing since
        self._connection: AbstractConnection | None = None
        self._unsent: list[bytes] = []
        self._has_unsent = asyncio.Event()
        self._calls: deque[_Call] = deque()
        self._unanswered_bytes = 0

    async def open(self, url: str, tasks: asyncio.TaskGroup) -> None:
        """The tasks fail when the connection does."""
        pool = ConnectionPool.from_url(url, protocol=2, socket_timeout=None, driver_info=None)
        connection = pool.make_connection()  # type: ignore[no-untyped-call]
        await connection.connect()
        self._connection = connection
        tasks.create_task(self._send(connection))
        tasks.create_task(self._receive(connection))

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        self._unsent, self._unanswered_bytes, self.stalled = [], 0, False
        while self._calls:
            if not (answer := self._calls.popleft().answer).done():
                answer.set_result(None)
        if connection:
            await connection.disconnect(nowait=True)

    def send(self, commands: Sequence[Command]) -> asyncio.Future[Replies | None]:
        """The answer is None if the connection is down, or too far behind."""
        answer: asyncio.Future[Replies | None] = asyncio.get_running_loop().create_future()
        if not commands:
            answer.set_result([])
        elif self._connection is None or self._unanswered_bytes > _UNANSWERED_BYTES:
            answer.set_result(None)
        else:
            packed = b"".join(self._connection.pack_commands(commands))
            self._unsent.append(packed)
            self._unanswered_bytes += len(packed)
            self._calls.append(_Call(answer, [], len(commands), len(packed)))
            self._has_unsent.set()
        return answer

    async def ask(self, commands: Sequence[Command], seconds: float) -> Replies | None:
        """Once one call has run out of time, no other waits until Redis is heard from again."""
        if self.stalled:
            return None
        return await within(self.send(commands), seconds, self._stall)

    def _stall(self) -> None:
        self.stalled = True

    async def _send(self, connection: AbstractConnection) -> None:
        while True:
            await self._has_unsent.wait()
            self._has_unsent.clear()
            unsent, self._unsent = self._unsent, []
            if not connection.is_connected:  # or redis-py would connect again by itself
                raise ConnectionResetError("The connection was closed")
            await connection.send_packed_command(unsent, check_health=False)

    async def _receive(self, connection: AbstractConnection) -> None:
        while True:
            try:
                reply = await connection.read_response()
            except ResponseError as refusal:
                reply = refusal
            if not self._calls:
                raise ConnectionAbortedError("Redis sent a reply that was not asked for")
            self.stalled = False
            call = self._calls[0]
            call.replies.append(reply)
            if len(call.replies) == call.commands:
                self._calls.popleft()
                self._unanswered_bytes -= call.size
                if not call.answer.done():
                    call.answer.set_result(call.replies)
