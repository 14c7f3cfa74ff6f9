"""Runs hand-offs in the engine, where only the scheduler's thread may change the host tier.

That thread sleeps while there is no request. So the API process keeps calling `advance` on it,
through vLLM's utility calls, for as long as a hand-off lasts.
"""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import msgspec
from vllm.v1.kv_offload.base import ReqContext

from inference.engine.conversation_cache import HAND_OFF
from inference.engine.host_tier import HostTier
from inference.index import Bequest
from inference.peers.finder import Finder
from inference.peers.hand_off import HandOff
from inference.peers.wire import Credentials

logger = logging.getLogger(__name__)

UTILITY = "advance_keepwarm_hand_off"
_POLL_SECONDS = 0.005


async def hand_off(engine_client: Any, bequest: Bequest | None) -> None:
    """In the API process. Without a bequest, the pod warms up. Each is done once."""
    encoded = msgspec.json.encode(bequest).decode()
    while not await engine_client.engine_core.call_utility_async(UTILITY, encoded):  # noqa: ASYNC110
        await asyncio.sleep(_POLL_SECONDS)


class HandOffs:
    def __init__(self, host: HostTier, finder: Finder, credentials: Credentials) -> None:
        self._host = host
        self._finder = finder
        self._credentials = credentials
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._threads: dict[str, threading.Thread] = {}
        self._one_at_a_time = threading.Lock()

    def advance(self, encoded: str) -> bool:
        """On the scheduler's thread. Says whether that hand-off is over."""
        if encoded not in self._threads:
            bequest = msgspec.json.decode(encoded, type=Bequest | None)
            self._threads[encoded] = threading.Thread(target=self._run, args=[bequest], daemon=True)
            self._threads[encoded].start()
        while not self._calls.empty():
            call, result = self._calls.get()
            try:
                result.set_result(call())
            except Exception as error:  # noqa: BLE001
                result.set_exception(error)
        self._host.announcer.flush()
        return not self._threads[encoded].is_alive()

    def reserve(self, keys: Sequence[bytes]) -> list[tuple[bytes, int]]:
        return self._on_scheduler(lambda: self._host.reserve(keys, _context()))

    def settle(self, arrived: Sequence[bytes], failed: Sequence[bytes]) -> None:
        def complete() -> None:
            self._host.complete_store(arrived, _context())
            self._host.complete_store(failed, _context(), success=False)

        self._on_scheduler(complete)

    def rank(self, keys: Sequence[bytes]) -> None:
        self._on_scheduler(lambda: self._host.touch(keys, _context()))

    def _run(self, bequest: Bequest | None) -> None:
        with self._one_at_a_time:
            started = time.monotonic()
            work = HandOff(self._host.pool, self, self._finder, self._credentials)
            blocks = work.inherit(bequest) if bequest else work.warm_up()
        source = "a pod that is leaving" if bequest else "its peers"
        logger.info("Took %d blocks from %s in %.1f s.", blocks, source, time.monotonic() - started)

    def _on_scheduler[T](self, call: Callable[[], T]) -> T:
        result: Future[T] = Future()
        self._calls.put((call, result))
        return result.result()


def _context() -> ReqContext:
    return ReqContext(HAND_OFF)
