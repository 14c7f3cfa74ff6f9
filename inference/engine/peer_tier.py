"""The peer tier: other pods' host caches, as a secondary tier of vLLM's offloading.

Its methods run on the scheduler's thread, where an exception ends the engine and nothing times
out. So the work is done on other threads, under deadlines, and each request gets one try.
"""

import logging
import time
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from vllm.v1.kv_offload.base import (
    LookupResult,
    OffloadPolicy,
    ReqContext,
    RequestOffloadingContext,
)
from vllm.v1.kv_offload.tiering.base import JobResult, SecondaryTierManager, TransferJob
from vllm.v1.metrics.cache_hit_source import CacheHitSource

from inference.config.pod import PodConfig
from inference.engine.hand_offs import HandOffs
from inference.engine.host_tier import HostTier
from inference.index import PodRecord, id_of_key
from inference.peers.costs import Costs
from inference.peers.finder import LOOKUP_SECONDS, Finder, Holder
from inference.peers.pull import pull
from inference.peers.server import PeerServer
from inference.peers.wire import BrokenExchange, Credentials

logger = logging.getLogger(__name__)

# Redis answers in far less time than a step takes. Waiting this long in all, in one step, saves a
# prompt that no peer holds from sitting that step out.
_LOOKUP_WAIT_SECONDS = 0.01
_IDLE_WAIT_SECONDS = 0.005
_PULLS_AT_ONCE = 8


@dataclass
class _Plan:
    """What one request may pull, and from where."""

    keys: list[bytes]  # from the first that the host tier lacks
    search: Future[Holder | None] | None  # None once it is settled
    deadline: float
    peer: PodRecord | None = None
    offered: set[bytes] = field(default_factory=set)


@dataclass(frozen=True)
class _Pull:
    job: TransferJob
    peer: PodRecord
    received: Future[tuple[int, float]]  # blocks, and the seconds that they took


class PeerTier(SecondaryTierManager):
    cache_hit_source = CacheHitSource.P2P

    def __init__(
        self, spec: Any, host: HostTier, record: PodRecord, config: PodConfig, redis_url: str
    ) -> None:
        super().__init__(spec, host.get_kv_memoryview(), "peer")
        self.costs = Costs(spec.tokens_per_hash, host.pool.block_bytes, config.device)
        self._host = host
        self._credentials = Credentials(config.secret, record.namespace)
        self._finder = Finder(redis_url, record.incarnation, record.namespace)
        self.hand_offs = HandOffs(host, self._finder, self._credentials)
        self._server = PeerServer(record.address, self._credentials, host.pool)
        self._searchers = ThreadPoolExecutor(2, "peer-search")
        self._pullers = ThreadPoolExecutor(_PULLS_AT_ONCE, "peer-pull")
        self._pulls: dict[str, _Pull] = {}  # by request
        self._stores: list[JobResult] = []
        self._wait_left = _LOOKUP_WAIT_SECONDS

    def on_new_request(self, req_context: ReqContext) -> RequestOffloadingContext:
        # Otherwise, after a load, vLLM skips the device hits before it, which the host tier may
        # have lost. Peers can use a prefix only up to its first gap.
        return RequestOffloadingContext(policy=OffloadPolicy.REQUEST_LEVEL)

    def lookup(self, key: bytes, req_context: ReqContext) -> LookupResult:
        """Called for each block that the host tier lacks, in order, until one is a miss."""
        plan: _Plan = req_context.get_state(_Plan) or self._start_search(key, req_context)
        if plan.search is not None:
            if not plan.search.done() and time.monotonic() < plan.deadline:
                return LookupResult.RETRY
            self._settle(plan, plan.search, req_context)
        return LookupResult.HIT if key in plan.offered else LookupResult.MISS

    def submit_load(self, job_metadata: TransferJob) -> None:
        job = job_metadata
        plan = job.req_context.get_state(_Plan)
        plan.offered.clear()  # so that whatever fails to arrive is a miss, and is computed
        wanted = list(zip(job.keys, job.chunk_ids.tolist(), strict=True))
        deadline = time.monotonic() + self.costs.patience_seconds(len(wanted))
        received = self._pullers.submit(self._pull, plan.peer, wanted, deadline)
        self._pulls[job.req_context.req_id] = _Pull(job, plan.peer, received)

    def submit_store(self, job_metadata: TransferJob) -> None:
        # Peers read the host tier itself, so there is nothing to copy.
        self._stores.append(JobResult(job_metadata.job_id, success=True, transfer_bytes=0))

    def get_finished_jobs(self) -> Iterable[JobResult]:
        finished, self._stores = self._stores, []
        done = [request for request, pulling in self._pulls.items() if pulling.received.done()]
        return finished + [self._result(self._pulls.pop(request)) for request in done]

    def on_schedule_end(self, context: Any) -> None:
        self._wait_left = _LOOKUP_WAIT_SECONDS

    def is_pulling_for(self, request_id: str) -> bool:
        return request_id in self._pulls and not self._pulls[request_id].received.done()

    def yield_to_pulls(self) -> None:
        """For steps with nothing to compute, which would take the GIL and a core from pulls."""
        wait([p.received for p in self._pulls.values()], _IDLE_WAIT_SECONDS, FIRST_COMPLETED)

    def drain_jobs(self) -> None:
        wait([pulling.received for pulling in self._pulls.values()])

    def shutdown(self) -> None:
        self._server.close()
        self._searchers.shutdown(cancel_futures=True)
        self._pullers.shutdown(cancel_futures=True)

    def _start_search(self, first: bytes, request: ReqContext) -> _Plan:
        started = time.monotonic()
        keys = self._host.keys_that_fit(request)
        plan = _Plan(keys[keys.index(first) :] if first in keys else [], None, started)
        if plan.keys:
            plan.search = self._searchers.submit(self._finder.find, [*map(id_of_key, plan.keys)])
            plan.deadline += LOOKUP_SECONDS
            wait([plan.search], max(0, self._wait_left))
            self._wait_left -= time.monotonic() - started
        request.set_state(plan)
        return plan

    def _settle(self, plan: _Plan, search: Future[Holder | None], request: ReqContext) -> None:
        plan.search = None
        search.cancel()
        try:
            holder = search.result(timeout=0)
        except Exception as error:  # noqa: BLE001
            logger.warning("The search for a peer failed, so the prompt is computed: %r", error)
            return
        if holder and self.costs.favours_pull(holder.blocks, time.monotonic()):
            plan.peer, plan.offered = holder.pod, set(plan.keys[: holder.blocks])
            # Making room for the pull must not evict the blocks that it follows.
            self._host.touch(self._host.keys_that_fit(request), request)

    def _pull(
        self, peer: PodRecord, wanted: list[tuple[bytes, int]], deadline: float
    ) -> tuple[int, float]:
        started = time.monotonic()
        blocks = pull(peer.address, self._credentials, self._host.pool, wanted, deadline)
        return blocks, time.monotonic() - started

    def _result(self, pulling: _Pull) -> JobResult:
        job, error = pulling.job, pulling.received.exception()
        if error is not None:
            logger.warning(
                "The pull from %s failed, so the prompt is computed: %s", pulling.peer.name, error
            )
            self._host.pool.tally.add("failed_pulls")
            # An eviction breaks an exchange too, and is no reason to shun the peer.
            if not isinstance(error, BrokenExchange):
                self._finder.avoid(pulling.peer)
            return JobResult(job.job_id, success=False)
        blocks, seconds = pulling.received.result()
        if blocks:
            self.costs.record_pull(blocks, seconds, time.monotonic())
        return JobResult(
            job.job_id,
            success=blocks == len(job.keys),
            successful_keys=job.keys[:blocks],
            transfer_time=seconds,
            transfer_bytes=blocks * self.block_size_bytes,
        )
