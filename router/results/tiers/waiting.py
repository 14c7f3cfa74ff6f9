"""Waiting for a tier without blaming it for a busy loop, and working without making one."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable

SLICE_SECONDS = 0.001
_GRACE_SECONDS = 0.002
_GRACES = 3  # turns of the loop in which a command is written, and its reply read and handed over


async def within[T](
    answer: asyncio.Future[T | None], seconds: float, on_timeout: Callable[[], None] | None = None
) -> T | None:
    """The answer, or None once the time has run out."""
    loop = asyncio.get_running_loop()

    def expire(due: float, graces: int) -> None:
        if answer.done():
            return
        now = time.monotonic()
        # A timer that is late means that the loop was busy, and the reply may be lying unread.
        if graces and now - due > _GRACE_SECONDS:
            loop.call_later(_GRACE_SECONDS, expire, now + _GRACE_SECONDS, graces - 1)
            return
        answer.set_result(None)
        if on_timeout:
            on_timeout()

    timer = loop.call_later(seconds, expire, time.monotonic() + seconds, _GRACES)
    try:
        return await answer
    finally:
        timer.cancel()


async def in_slices[T](items: Iterable[T]) -> AsyncIterator[T]:
    """Leaves at least half of the loop's time to requests."""
    pause_at = time.monotonic() + SLICE_SECONDS
    for item in items:
        yield item
        if time.monotonic() > pause_at:
            await asyncio.sleep(SLICE_SECONDS)
            pause_at = time.monotonic() + SLICE_SECONDS
