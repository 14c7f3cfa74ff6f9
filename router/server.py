"""The life of a replica's process: two listeners, and a bounded stop."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Awaitable, Callable

from granian.constants import HTTPModes
from granian.log import LogLevels
from granian.rsgi import Scope
from granian.server.embed.asyncio import Server

from router.admin import Admin
from router.config import ReplicaConfig
from router.endpoint import Endpoint
from router.replica import Replica
from router.rsgi import Exchange

logger = logging.getLogger(__name__)

BACKLOG = 16_384


async def serve(config: ReplicaConfig) -> None:
    _tune_process()
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    replica = Replica(config)
    admin, administering = await _listen(Admin(replica), config.admin_host, config.admin_port)
    # The console writes the file and then pushes. In this order a change cannot miss both.
    replica.load_snapshot()
    endpoint, serving = await _listen(Endpoint(replica), config.host, config.port)
    logger.info("%s listens on %s:%d.", config.name, config.host, config.port)

    stopping = asyncio.create_task(stop.wait())
    await asyncio.wait([stopping, serving, administering], return_when=asyncio.FIRST_COMPLETED)
    logger.info("Stopping. Running requests have %g s to finish.", config.drain_seconds)
    endpoint.stop()  # type: ignore[no-untyped-call]
    await asyncio.wait([serving], timeout=config.drain_seconds)
    replica.fleet.close()
    admin.stop()  # type: ignore[no-untyped-call]
    finished, _ = await asyncio.wait([serving, administering], timeout=1)
    for task in finished:
        task.result()


def _tune_process() -> None:
    # A thread that works on a huge prompt must hand the interpreter back to the streams soon.
    sys.setswitchinterval(0.001)
    # Requests leave little cyclic garbage, so looking for it can wait.
    gc.freeze()
    gc.set_threshold(20_000)


async def _listen(
    app: Callable[[Scope, Exchange], Awaitable[None]], host: str, port: int
) -> tuple[Server, asyncio.Task[None]]:
    # On Linux, Granian binds with SO_REUSEPORT, which lets replicas share the endpoint.
    server = Server(
        app,
        address=host,
        port=port,
        http=HTTPModes.http1,
        websockets=False,
        backlog=BACKLOG,
        log_level=LogLevels.error,
    )
    started = asyncio.get_running_loop().create_future()
    server.on_startup(lambda: started.set_result(None))
    task = asyncio.create_task(server.serve())
    await asyncio.wait([task, started], return_when=asyncio.FIRST_COMPLETED)
    if task.done():
        raise SystemExit(f"Cannot listen on {host}:{port}: {task.exception()}")
    await asyncio.sleep(0)  # the worker's first step opens the socket
    return server, task
