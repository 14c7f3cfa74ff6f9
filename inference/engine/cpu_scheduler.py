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
# And how long one that is being loaded can keep answers paused.
_LOADING_SECONDS = 0.2


class ShortestFirst(Scheduler):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._budget: int = self.max_num_scheduled_tokens
        threshold = self.scheduler_config.long_prefill_token_threshold
        self._step_tokens: int = min(threshold or self._budget, self._budget)
        self._order = PrefillOrder(self._step_tokens)
        self._first_seen: dict[Any, float] = {}
        self._answers_lost_a_step = self._took_long = False

    def schedule(self, *args: Any, **kwargs: Any) -> Any:
        if not self.scheduler_config.enable_chunked_prefill:
            return super().schedule(*args, **kwargs)
        waited = self._seconds_waited()
        prefills = [request for request in self.running if request.is_prefill_chunk]
        answers = [request for request in self.running if not request.is_prefill_chunk]
        # Room comes soonest if the answers that are under way have the steps to themselves.
        newcomer = any(
            seconds < _ADMITTING_SECONDS and (answers or self._is_arriving(request, seconds))
            for request, seconds in waited.items()
        )
        left = {r.request_id: r.num_tokens - r.num_computed_tokens for r in prefills}
        # After each chunk they have one anyway, which halves their stalls for a tenth more time.
        names = self._order.pause(left, hurry=newcomer or (self._took_long and bool(answers)))
        paused = [request for request in prefills if request.request_id in names]
        goes_on = len(paused) < len(prefills)
        # Each stage of a load takes a step, and an empty one is far shorter than an answer's.
        holds_answers = not (goes_on or self._answers_lost_a_step) and any(
            seconds < _LOADING_SECONDS
            and self._is_arriving(request, seconds)
            and request.request_id not in self.finished_recving_kv_req_ids
            for request, seconds in waited.items()
        )
        for request in paused + answers * holds_answers:
            request.next_decode_eligible_step = self.current_step + 2  # the one after this
        # A prompt's first step may be a large one, which is all that a chat's new turn needs.
        self._limit_chunks(self._step_tokens if goes_on else self._budget)

        step = super().schedule(*args, **kwargs)
        self._order.record_step(step.total_num_scheduled_tokens)
        self._answers_lost_a_step = holds_answers and step.total_num_scheduled_tokens > 0
        self._took_long = step.total_num_scheduled_tokens >= self._step_tokens + len(answers)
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

    def _seconds_waited(self) -> dict[Any, float]:
        now = time.monotonic()
        waiting = [r for r in (*self.kv_holding_waiting, *self.waiting) if not self._follows(r)]
        self._first_seen = {request: self._first_seen.get(request, now) for request in waiting}
        return {request: now - seen for request, seen in self._first_seen.items()}

    def _is_arriving(self, request: Any, seconds_waited: float) -> bool:
        """Whether it has yet to be looked up, or is being loaded. Otherwise it waits for room."""
        return not seconds_waited or request in self.deferred_waiting

    def _limit_chunks(self, tokens: int) -> None:
        self.scheduler_config.long_prefill_token_threshold = tokens
        # vLLM ignores that for a lone prompt, and the next request would sit its steps out.
        alone = sum(self.get_request_counts()) == 1
        self.max_num_scheduled_tokens = tokens if alone else self._budget
