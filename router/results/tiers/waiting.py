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
    due = time.monotonic() + seconds
    timer = answer.get_loop().call_later(seconds, _expire, answer, on_timeout, due, _GRACES)
    try:
        return await answer
    finally:
        timer.cancel()


def _expire[T](
    answer: asyncio.Future[T | None], on_timeout: Callable[[], None] | None, due: float, graces: int
) -> None:
    """Not a closure: one that names itself would keep each answer until garbage is collected."""
    if answer.done():
        return
    now = time.monotonic()
    # A timer that is late means that the loop was busy, and the reply may be lying unread.
    if graces and now - due > _GRACE_SECONDS:
        again = answer, on_timeout, now + _GRACE_SECONDS, graces - 1
        answer.get_loop().call_later(_GRACE_SECONDS, _expire, *again)
        return
    answer.set_result(None)
    if on_timeout:
        on_timeout()


async def in_slices[T](items: Iterable[T]) -> AsyncIterator[T]:
    """Leaves at least half of the loop's time to requests."""
    pause_at = time.monotonic() + SLICE_SECONDS
    for item in items:
        yield item
        if time.monotonic() > pause_at:
            await asyncio.sleep(SLICE_SECONDS)
            pause_at = time.monotonic() + SLICE_SECONDS
