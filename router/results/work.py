"""Keeps long computations off the loop that carries the streams."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

INLINE_BYTES = 2**15


# Two, so that one huge prompt or image does not hold up all the others.
_workers = ThreadPoolExecutor(2, thread_name_prefix="results")


def in_thread[*Arguments, Result](
    work: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Awaitable[Result]:
    return asyncio.get_running_loop().run_in_executor(_workers, work, *arguments)


async def inline_if_small[*Arguments, Result](
    size: int, work: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    return work(*arguments) if size <= INLINE_BYTES else await in_thread(work, *arguments)
