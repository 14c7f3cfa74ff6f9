"""Runs the dispatcher on the event loop: tells it the time, and wakes the requests it lets go."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Sequence
from typing import cast

from router.call import Call
from router.config import MAX_HELD_REQUESTS
from router.dispatcher import Dispatcher
from router.errors import Refusal
from router.insight.meter import Meter
from router.pod import Pod
from router.request import Grant, Request
from router.scheduler import Candidate


class Ticket(Request):
    """One try of a request. It ends up with a grant, a refusal, or neither if there is no pod."""

    pod: Pod
    cached_tokens: int
    grant: Grant | None = None
    refusal: Refusal | None = None
    last_block: bytes | None = None
    awaits_index = False
    waiter: asyncio.Future[None] | None = None
    on_sent: Callable[[Ticket], None]
    offers: Sequence[Candidate] = ()  # those that its pod was picked from, until it is counted

    def __init__(self, call: Call, candidates: Callable[[], list[Candidate]]) -> None:
        self.call = call
        self.tenant = call.tenant
        self.size = len(call.payload)
        self.witness = call.witness
        self._candidates = candidates

    def candidates(self) -> list[Candidate]:
        self.offers = candidates = self._candidates()
        return candidates

    def is_watched(self, candidate: Candidate) -> bool:
        if not candidate.exact:
            return False  # a wrong guess of its length would spoil the rates
        if self.call.signals_first_token:
            return True
        # Otherwise the only sign is its last block's arrival in the index.
        pod, blocks = cast(Pod, candidate.load), candidate.blocks
        self.awaits_index = bool(blocks) and not pod.has_on_device(blocks[-1]) and pod.is_indexed
        return self.awaits_index

    def send(self, grant: Grant) -> None:
        candidate = grant.candidate
        self.grant, self.pod = grant, cast(Pod, candidate.load)
        self.cached_tokens = candidate.match.tokens
        if candidate.exact and candidate.blocks:
            self.last_block = candidate.blocks[-1]
        if self.awaits_index:
            self.on_sent(self)
        if self.waiter:
            self._wake()

    def turn_away(self, retry_seconds: int) -> None:
        message = f"The pods are busy and the queue is full. Try again in {retry_seconds} s."
        self.refusal = Refusal(429, message, retry_seconds)
        self._wake()

    def find_no_pod(self) -> None:
        self._wake()

    def succeeded(self) -> None:
        if self.grant and self.last_block:
            self.grant.computed = True  # a short answer can be here before the index has its blocks
            if life := self.pod.life:
                life.arrivals.expect(self.last_block)

    def _wake(self) -> None:
        if self.waiter and not self.waiter.done():
            self.waiter.set_result(None)


class Traffic:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._dispatcher = Dispatcher(MAX_HELD_REQUESTS)
        self.rates = self._dispatcher.rates
        self._loop = asyncio.get_running_loop()
        self._awaiting_index: set[Ticket] = set()
        self._await_index = self._awaiting_index.add
        self._alarm: asyncio.TimerHandle | None = None
        self._release_is_due = False

    @property
    def held_requests(self) -> int:
        return len(self._dispatcher.held)

    def limit(self, most_held: int) -> None:
        self._dispatcher.most_held = most_held

    def review(self, takers: Collection[Pod]) -> None:
        self._dispatcher.loads = takers
        for ticket in [t for t in self._awaiting_index if not t.pod.is_indexed]:
            self._awaiting_index.remove(ticket)
            self.prefilled(ticket, on_time=False)
        self._changed()

    def close(self) -> None:
        self._dispatcher.loads = ()
        for request in list(self._dispatcher.held):
            self._dispatcher.withdraw(request)
            request.find_no_pod()

    def arrive(self, ticket: Ticket) -> asyncio.Future[None] | None:
        """What to `wait` for, if the request is held. Either way, `leave` must follow."""
        ticket.on_sent = self._await_index
        self._dispatcher.arrive(ticket, time.monotonic())
        if ticket in self._dispatcher.held:
            ticket.waiter = self._loop.create_future()
            self._changed()
        return ticket.waiter

    async def wait(self, held: asyncio.Future[None]) -> None:
        began = time.monotonic()
        try:
            await held
        finally:
            self._meter.held_seconds += time.monotonic() - began

    def prefilled(self, ticket: Ticket, *, on_time: bool = True) -> None:
        if grant := ticket.grant:
            now = time.monotonic()
            self._dispatcher.prefilled(grant, now, on_time=on_time)
            if on_time:
                self._meter.count_first_token(grant.candidate, now - ticket.call.arrived)
                self.accepted(ticket)
            self._changed()

    def accepted(self, ticket: Ticket) -> None:
        """Counts its prompt, at the first sign that the pod did not refuse it."""
        if ticket.grant and (offers := ticket.offers):
            ticket.offers, prompts = (), ticket.call.prompts
            chosen = ticket.grant.candidate
            self._meter.count_prompt(ticket.tenant, chosen, offers, prompts, self.rates)
            for prompt in prompts.values():
                prompt.text = ""

    def leave(self, ticket: Ticket) -> None:
        if ticket.grant:
            self._awaiting_index.discard(ticket)
            self._dispatcher.end(ticket.grant, time.monotonic())
        elif ticket in self._dispatcher.held:
            self._dispatcher.withdraw(ticket)
        self._changed()

    def see_index(self) -> None:
        for ticket in list(self._awaiting_index):
            if ticket.last_block and ticket.pod.has_on_device(ticket.last_block):
                self._awaiting_index.remove(ticket)
                self.prefilled(ticket)

    def _changed(self) -> None:
        """All the changes of one turn of the loop share one look at the queue."""
        if self._dispatcher.held and not self._release_is_due:
            self._release_is_due = True
            self._loop.call_soon(self._release)

    def _release(self) -> None:
        self._release_is_due = False
        if self._alarm:
            self._alarm.cancel()
        now = time.monotonic()
        again = self._dispatcher.release(now)
        if again < math.inf:
            self._alarm = self._loop.call_later(again - now + 0.001, self._changed)
