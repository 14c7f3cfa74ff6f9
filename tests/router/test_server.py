import asyncio
import contextlib

from router.server import end_other_tasks


def test_a_stop_also_ends_a_task_that_loses_its_first_cancellation():
    async def retrying():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(600)
        await asyncio.sleep(600)

    async def stop():
        task = asyncio.create_task(retrying())
        await asyncio.sleep(0)
        await end_other_tasks()
        return task.cancelled()

    assert asyncio.run(stop())
