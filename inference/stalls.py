"""Finds an engine core that has stalled. vLLM's health check notices only one that has died."""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable

import psutil

# A core sleeps while it waits for a GPU, so there only the time tells a stall from a long step.
LOOK_SECONDS = {"cpu": 5, "cuda": 60}
# Of one core. The threads that publish the index and serve peers use less.
_WORKING_SHARE = 0.01
_BUSY = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


class StallWatch:
    """The core answers calls between steps. A long step, unlike a stall, wants the processor."""

    def __init__(self, call_core: Callable[[], Awaitable[object]]) -> None:
        self._call_core = call_core
        self._moving = asyncio.Event()
        self._moving.set()

    async def until_moving(self) -> None:
        await self._moving.wait()

    async def run(self, look_seconds: float) -> None:
        """Returns if the core dies."""
        while True:
            await asyncio.sleep(look_seconds)
            call = asyncio.ensure_future(self._call_core())
            before: float | None = None
            while not (await asyncio.wait([call], timeout=look_seconds))[0]:
                used, is_runnable = _processor_use()
                if is_runnable or before is None or used - before >= _WORKING_SHARE * look_seconds:
                    self._moving.set()
                elif self._moving.is_set():
                    print("The engine core neither answers nor computes.", file=sys.stderr)
                    self._moving.clear()
                before = used
            self._moving.set()
            if call.exception():
                return


def _processor_use() -> tuple[float, bool]:
    """The seconds used by the processes below this one, and whether any awaits a core or a disk."""
    seconds, is_runnable = 0.0, False
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:2])
            is_runnable |= process.status() in _BUSY
    return seconds, is_runnable
