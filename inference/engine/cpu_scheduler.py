"""vLLM's scheduler, made to let a cached prompt overtake a cold one that is being computed.

vLLM puts a chunk of every running prompt into each step. On a CPU a step takes as long as its
tokens, so a hit would spend most of its time waiting for the chunks of others.
"""

import time
from typing import Any

from vllm.v1.core.sched.scheduler import Scheduler

from inference.prefill_order import PrefillOrder

# A load that takes longer than this no longer keeps other prompts waiting.
_LOADING_SECONDS = 1


class ShortestFirst(Scheduler):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._budget: int = self.max_num_scheduled_tokens
        threshold = self.scheduler_config.long_prefill_token_threshold
        self._step_tokens: int = min(threshold or self._budget, self._budget)
        self._order = PrefillOrder(self._step_tokens)
        self._first_seen: dict[str, float] = {}

    def schedule(self, *args: Any, **kwargs: Any) -> Any:
        if self.scheduler_config.enable_chunked_prefill:
            self._pause_long_prompts()
            # vLLM gives a lone prompt larger steps, which the next request would have to sit out.
            alone = sum(self.get_request_counts()) == 1
            self.max_num_scheduled_tokens = self._step_tokens if alone else self._budget
        step = super().schedule(*args, **kwargs)
        self._order.record_step(step.total_num_scheduled_tokens)
        return step

    def _pause_long_prompts(self) -> None:
        prefills = [request for request in self.running if request.is_prefill_chunk]
        left = {r.request_id: r.num_tokens - r.num_computed_tokens for r in prefills}
        # One that waits for room gets it soonest if the answers under way have the steps.
        makes_room = len(prefills) < len(self.running) and len(self.waiting) > 0
        paused = self._order.pause(left, newcomer=self._is_admitting() or makes_room)
        for request in prefills:
            if request.request_id in paused:
                request.next_decode_eligible_step = self.current_step + 2  # the one after this

    def _is_admitting(self) -> bool:
        """Whether a request has yet to be looked up in the caches, or is being loaded from one."""
        now = time.monotonic()
        waiting = (*self.kv_holding_waiting, *self.waiting)
        seen = self._first_seen = {
            request.request_id: self._first_seen.get(request.request_id, now) for request in waiting
        }
        return now in seen.values() or any(
            now < seen.get(request.request_id, 0) + _LOADING_SECONDS
            for request in self.deferred_waiting
        )
