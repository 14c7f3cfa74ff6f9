"""vLLM's offloading connector, with the hooks into each step that the tiers need."""

import logging
import time
from collections import deque
from collections.abc import Iterable
from typing import Any, cast

from vllm.distributed.kv_transfer.kv_connector.v1.offloading_connector import OffloadingConnector
from vllm.v1.engine.core import EngineCore

from inference.engine.announcer import Announcer
from inference.engine.device_tier import AnnouncedBlocks
from inference.engine.hand_offs import UTILITY
from inference.engine.peer_tier import PeerTier


class ContextCacheConnector(OffloadingConnector):
    def bind_gpu_block_pool(self, gpu_block_pool: Any) -> None:
        """Called once, on the scheduler's side only, before any request."""
        _log_as_vllm_does()
        manager = self.scheduler.manager
        self._announcer: Announcer = manager.primary_tier.announcer
        self._peers: PeerTier = manager.secondary_tiers[0]
        self._block_tokens: int = self._vllm_config.cache_config.block_size
        self._steps: deque[tuple[int, float]] = deque()  # on a GPU, two overlap
        self._last_step_ended = 0.0
        tally = manager.primary_tier.pool.tally
        gpu_block_pool.cached_block_hash_to_block = AnnouncedBlocks(self._announcer, tally)
        # The API process can call any method of this class, and has no other way to the scheduler.
        setattr(EngineCore, UTILITY, staticmethod(self._peers.hand_offs.advance))

    def get_num_new_matched_tokens(
        self, request: Any, num_computed_tokens: int
    ) -> tuple[int | None, bool]:
        if self._peers.is_pulling_for(request.request_id):
            return None, False  # as vLLM would answer, after looking up every block again
        matched = super().get_num_new_matched_tokens(request, num_computed_tokens)
        return cast(tuple[int | None, bool], matched)

    def _max_loadable_tokens(self, request: Any, num_computed_tokens: int) -> int:
        # A device hit never includes the block of the prompt's last token. Stopping at the same
        # place makes every tier give the same answer.
        reusable = (int(request.num_tokens) - 1) // self._block_tokens * self._block_tokens
        return reusable - num_computed_tokens

    def build_connector_meta(self, scheduler_output: Any) -> Any:
        """Called as a step is scheduled."""
        meta = super().build_connector_meta(scheduler_output)
        tokens = scheduler_output.total_num_scheduled_tokens
        if not (tokens or meta.load_jobs or any(earlier for earlier, _ in self._steps)):
            self._peers.yield_to_pulls()
        self._steps.append((tokens, time.monotonic()))
        return meta

    def take_events(self) -> Iterable[Any]:
        """Called as a step ends."""
        tokens, scheduled = self._steps.popleft()
        now = time.monotonic()
        self._peers.costs.record_step(tokens, now - max(scheduled, self._last_step_ended))
        self._last_step_ended = now
        self._announcer.flush()
        return ()


def _log_as_vllm_does() -> None:
    ours = logging.getLogger("inference")
    ours.handlers = logging.getLogger("vllm").handlers
    ours.setLevel(logging.INFO)
    ours.propagate = False
