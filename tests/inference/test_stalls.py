"""A child process stands for the engine core, and an event for its answer."""

import asyncio
import subprocess
import sys

import psutil
import pytest

from inference import stalls

LOOK_SECONDS = 0.02


@pytest.fixture
def core(monkeypatch):
    command = [sys.executable, "-uc", "print()\nwhile True: pass"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        child.stdout.readline()  # until then it may be waiting for the disk
        process = psutil.Process(child.pid)
        # Other tests' processes are below this one too.
        monkeypatch.setattr(psutil.Process, "children", lambda *_, **__: [process])
        yield process
        child.kill()


async def holds_health(watch):
    probe = asyncio.create_task(watch.until_moving())
    await asyncio.sleep(LOOK_SECONDS)
    return probe.cancel()


@pytest.mark.parametrize("gets_the_processor", [True, False])
def test_only_a_core_that_neither_answers_nor_computes_silences_the_health_probe(
    core, monkeypatch, gets_the_processor
):
    if not gets_the_processor:
        monkeypatch.setattr(psutil.Process, "cpu_times", lambda _: (1, 1))

    async def main():
        answer = asyncio.Event()
        watch = stalls.StallWatch(answer.wait)
        watching = asyncio.create_task(watch.run(LOOK_SECONDS))
        assert not any([await holds_health(watch) for _ in range(20)])  # a long step
        core.suspend()
        while not await holds_health(watch):
            pass
        answer.set()
        await watch.until_moving()
        assert not any([await holds_health(watch) for _ in range(10)])  # idle
        assert watching.cancel()

    asyncio.run(asyncio.wait_for(main(), 60))
