"""The life of a replica's process: two listeners, and a bounded stop."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
import socket
import sys
from collections.abc import Iterator

from router.admin import Admin
from router.config import ReplicaConfig
from router.endpoint import Endpoint
from router.http.listener import Listener
from router.http.shared_socket import SharedSocket
from router.replica import Replica

logger = logging.getLogger(__name__)

_LAST_WORDS_SECONDS = 1


async def serve(config: ReplicaConfig) -> None:
    # First, since it may wait, and a replica that answers on its admin address counts as ready.
    with _listening_on(config.host, config.port):
        shared = SharedSocket(config.host, config.port, config.sockets_folder)
    _tune_process()
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    replica = Replica(config)
    endpoint = Listener(replica.fleet.meter.counting(Endpoint(replica).answer))
    admin = Listener(replica.fleet.meter.counting(Admin(replica, endpoint).answer))
    with _listening_on(config.admin_host, config.admin_port):
        await admin.open(socket.create_server((config.admin_host, config.admin_port)))
    # The console writes the file and then pushes. In this order a change cannot miss both.
    replica.load_snapshot()
    await endpoint.share(shared)
    logger.info("%s listens on %s:%d.", config.name, config.host, config.port)

    await stop.wait()
    logger.info("Stopping. Running requests have %g s to finish.", config.drain_seconds)
    await endpoint.drain(config.drain_seconds)
    replica.fleet.close()
    await asyncio.gather(endpoint.close(_LAST_WORDS_SECONDS), admin.close(_LAST_WORDS_SECONDS))
    await replica.results.close()
    await end_other_tasks()


async def end_other_tasks() -> None:
    """One cancellation is not enough: a loop that retries can lose it to a failure of its own."""
    while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=0.1)


def _tune_process() -> None:
    # A thread that works on a huge prompt must hand the interpreter back to the streams soon.
    sys.setswitchinterval(0.001)
    # Requests leave little cyclic garbage, so looking for it can wait.
    gc.freeze()
    gc.set_threshold(20_000)
    # A stream takes two sockets, and the usual soft limit is 1,024.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))


@contextlib.contextmanager
def _listening_on(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SystemExit(f"Cannot listen on {host}:{port}: {error}") from error
