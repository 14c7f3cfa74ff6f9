"""One call to a pod, shared by the identical requests that come while it lasts."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable

import msgspec

from router.errors import Refusal
from router.http.exchange import JSON, Exchange, Headers
from router.relay import EVENT_END, POD_HEADER
from router.results.forms.manner import Fold, Manner
from router.results.forms.openai import with_fingerprint
from router.results.forms.replies import UNREADABLE, new_fold
from router.results.policy import Policy
from router.routes import Route

# Who comes after this much of a stream waits for the whole answer.
_CATCH_UP_BYTES = 2**20
_ENVELOPE_BYTES = 300  # about what each event repeats
_FINISHES = re.compile(rb'"finish_reason": ?"')


class Outcome(msgspec.Struct):
    status: int
    headers: Headers
    body: bytes | None  # None if it was streamed and cannot be made whole
    streamed: bool = False
    tokens: tuple[int, int] = 0, 0  # of the prompt, and of the answer
    stored: bool = False

    @property
    def is_whole(self) -> bool:
        return self.status == 200 and self.body is not None

    @property
    def pod(self) -> str:
        return dict(self.headers)[POD_HEADER]

    @property
    def pod_headers(self) -> Headers:
        return [header for header in self.headers if header[0].startswith("x-keepwarm-")]

    @property
    def whole_headers(self) -> Headers:
        return [JSON, *self.pod_headers] if self.streamed else self.headers


class Flight:
    """It is the pod's recipient, and outlives any one rider. It ends when the last one leaves."""

    def __init__(self, route: Route, manner: Manner, policy: Policy) -> None:
        """`manner` is how the pod is asked, and `policy` is that of the leader's arrival."""
        self.generation, self.demands = policy.settings.generation, policy.demands
        self.tags: set[str] = set()  # of all its riders
        self.is_open = True
        self.broken = False
        self._route, self._manner = route, manner
        self._most_bytes = policy.settings.max_entry_bytes
        self._riders = 0
        self._listeners: dict[Exchange, Manner] = {}  # the riders that get events as they come
        self._outcome: Outcome | None = None
        self._fold: Fold | None = None
        self._folded_bytes = 0
        self._past: bytearray | None = bytearray()
        self._finish_event = self._usage_event = self._last_event = b""

    def start(self, work: Callable[[Flight], Awaitable[None]]) -> asyncio.Task[Outcome | Refusal]:
        """`work` has a pod answer this flight, and then settles its `outcome`."""
        self._task = asyncio.create_task(self._fly(work))
        return self._task

    async def ride(self, exchange: Exchange, manner: Manner) -> Outcome | Refusal:
        """Unless the exchange has been answered by then, it is for the caller to do so."""
        self._riders += 1
        try:
            self._ignore_slow_listeners()
            if self._can_listen(manner):
                self._listeners[exchange] = manner
                if self._outcome:
                    self._begin(exchange, self._outcome, None)
            outcome = await asyncio.shield(self._task)
            if exchange.answered:
                exchange.broken = self.broken
                if ending := self._ending(manner):
                    exchange.write(ending)
                exchange.end_stream()
            return outcome
        finally:
            self._riders -= 1
            self._listeners.pop(exchange, None)
            if not self._riders:
                self.is_open = False
                self._task.cancel()

    def outcome(self) -> Outcome:
        assert self._outcome
        return self._outcome

    def respond(self, status: int, headers: Headers, body: bytes) -> None:
        self._outcome = Outcome(status, headers, body)
        self._past = None

    def begin_stream(self, status: int, headers: Headers, feeder: asyncio.ReadTransport) -> None:
        self._outcome = Outcome(status, headers, None, streamed=True)
        self._fold = new_fold(self._route)
        for exchange in self._listeners:
            self._begin(exchange, self._outcome, feeder if self._riders == 1 else None)

    def write(self, data: bytes) -> None:
        """The ending is held back, so that a client that has seen it finds the answer stored."""
        passed: list[bytes] = []
        for event in data.split(EVENT_END)[:-1]:
            is_usage = self._gather(event)
            event += EVENT_END
            if self._last_event:
                passed += self._finish_event, self._last_event
                self._finish_event = self._last_event = b""
            if is_usage:
                self._usage_event = event
            elif self._route.dialect.last_event.match(event):
                self._last_event = event
            elif _FINISHES.search(event):
                passed.append(self._finish_event)
                self._finish_event = event
            else:
                passed += self._finish_event, event
                self._finish_event = b""
        if data := b"".join(passed):
            for exchange in self._listeners:
                exchange.write(data)
            if self._past is not None:
                self._past += data
                if len(self._past) > _CATCH_UP_BYTES:
                    self._past = None

    def end_stream(self) -> None:
        for exchange in self._listeners:
            exchange.feeder = None  # its connection now belongs to another request
        outcome, fold, self._fold = self.outcome(), self._fold, None
        if fold and self._last_event:
            with contextlib.suppress(*UNREADABLE):
                outcome.body = msgspec.json.encode(fold.whole())

    async def _fly(self, work: Callable[[Flight], Awaitable[None]]) -> Outcome | Refusal:
        try:
            await work(self)
        except Refusal as refusal:
            return refusal
        finally:
            self.is_open = False
        return self.outcome()

    def _ending(self, manner: Manner) -> bytes:
        if manner.final_usage:
            return self._finish_event + self._usage_event + self._last_event
        return with_fingerprint(self._finish_event, self._usage_event) + self._last_event

    def _can_listen(self, manner: Manner) -> bool:
        same = manner.streamed and manner.running_usage == self._manner.running_usage
        return same and self._manner.streamed and self._past is not None

    def _begin(
        self, exchange: Exchange, outcome: Outcome, feeder: asyncio.ReadTransport | None
    ) -> None:
        exchange.begin_stream(outcome.status, outcome.headers, feeder)
        if self._past:
            exchange.write(bytes(self._past))

    def _ignore_slow_listeners(self) -> None:
        """Only a lone rider may hold the pod's stream back."""
        for exchange in self._listeners:
            if exchange.feeder:
                exchange.feeder.resume_reading()
                exchange.feeder = None

    def _gather(self, event: bytes) -> bool:
        """Says whether it is the event that only tells the usage."""
        self._folded_bytes += max(1, len(event) - _ENVELOPE_BYTES)
        if self._folded_bytes > self._most_bytes and self._riders == len(self._listeners):
            # Too large to store, and no one waits for it whole. Its end must still be read.
            self.is_open, self._fold = False, None
        try:
            data = event.partition(b"data:")[2].strip()
            return bool(data) and (self._fold or new_fold(self._route)).add(data)
        except UNREADABLE:
            self.is_open, self._fold = False, None
            return False
