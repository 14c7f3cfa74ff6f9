"""A thread that runs blocking calls in order.

An executor would take twice as long for each call, and would hold up the process's exit for as
long as a disk hangs.
"""

import asyncio
import contextlib
import queue
import threading
from collections.abc import Callable
from typing import Any

from router.results.tiers.waiting import within


class Worker:
    def __init__(self, name: str, on_error: Callable[[Exception], None]) -> None:
        self.stalled = False  # a call ran out of time, and none has ended since
        self._on_error = on_error
        self._loop = asyncio.get_running_loop()
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]
        self._calls = queue.SimpleQueue()
        threading.Thread(target=self._work, name=name, daemon=True).start()

    def run[T](self, call: Callable[[], T]) -> asyncio.Future[T | None]:
        """The answer is None if the call fails."""
        answer: asyncio.Future[T | None] = self._loop.create_future()
        self._calls.put((call, answer))
        return answer

    async def ask[T](self, call: Callable[[], T], seconds: float) -> T | None:
        """Once one call has run out of time, no other waits until the thread moves again."""
        if self.stalled:
            return None
        answer: asyncio.Future[T | None] = self._loop.create_future()
        # A slow disk would otherwise fall ever further behind on calls that nobody waits for.
        self._calls.put((lambda: None if answer.done() else call(), answer))
        return await within(answer, seconds, self._stall)

    def stop(self) -> None:
        self._calls.put(None)

    def _stall(self) -> None:
        self.stalled = True

    def _work(self) -> None:
        for call, answer in iter(self._calls.get, None):
            value, error = None, None
            try:
                value = call()
            except Exception as raised:  # noqa: BLE001 (reported through on_error)
                error = raised
            with contextlib.suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._finish, answer, value, error)

    def _finish(self, answer: asyncio.Future[Any], value: object, error: Exception | None) -> None:
        self.stalled = False
        if error:
            self._on_error(error)
        if not answer.done():
            answer.set_result(value)
