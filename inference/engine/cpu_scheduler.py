"""vLLM's scheduler, made to let a cached prompt overtake a cold one that is being computed.

vLLM puts a chunk of every running prompt into each step. On a CPU a step takes as long as its
tokens, so a hit would spend most of its time waiting for the chunks of others.
"""

import time
from typing import Any

from vllm.v1.core.sched.scheduler import Scheduler

from inference.prefill_order import PrefillOrder

# How long one request that is being loaded, or waits for room, can keep long prompts paused.
_ADMITTING_SECONDS = 2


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

    def _handle_blocked_waiting_request(self, request: Any) -> bool:
        return super()._handle_blocked_waiting_request(request) and not self._follows(request)

    def _follows(self, request: Any) -> bool:
        """Whether a running prompt has yet to compute a step's worth of this one.

        A request looks in the caches only once. Let in now, it would compute all that again.
        """
        if request.num_computed_tokens:
            return False
        for other in self.running:
            end = other.num_computed_tokens + self._step_tokens
            if self.block_size <= end < min(other.num_prompt_tokens, request.num_tokens):
                block = end // self.block_size - 1
                if request.block_hashes[block] == other.block_hashes[block]:
                    return True
        return False

    def _pause_long_prompts(self) -> None:
        prefills = [request for request in self.running if request.is_prefill_chunk]
        left = {r.request_id: r.num_tokens - r.num_computed_tokens for r in prefills}
        newcomer = self._is_admitting(answering=len(prefills) < len(self.running))
        paused = self._order.pause(left, newcomer=newcomer)
        for request in prefills:
            if request.request_id in paused:
                request.next_decode_eligible_step = self.current_step + 2  # the one after this

    def _is_admitting(self, *, answering: bool) -> bool:
        """Whether a request has yet to be looked up, is being loaded, or waits for room.

        Room comes soonest if the answers that are under way have the steps to themselves.
        """
        now = time.monotonic()
        waiting = [r for r in (*self.kv_holding_waiting, *self.waiting) if not self._follows(r)]
        seen = self._first_seen = {
            request.request_id: self._first_seen.get(request.request_id, now) for request in waiting
        }
        return any(
            answering or request in self.deferred_waiting or seen[request.request_id] == now
            for request in waiting
            if now < seen[request.request_id] + _ADMITTING_SECONDS
        )
