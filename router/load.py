"""The work that one pod has been given, and when it will be through it. Time is passed in.

A pod's backlog runs down by the clock, and first tokens only correct it. A sign that never comes
therefore cannot keep a pod closed for long.
"""

import math
import operator
from collections.abc import Sequence

import msgspec

from router.rates import Amounts, Rates

# An engine that takes a long prompt in chunks fits a short one in beside it. That lowers the sum
# of their waits when it needs less than half of what the long one has left.
PASSING_RATIO = 2
# How long past its due time a prefill can keep any request waiting.
PATIENCE_SECONDS = 10
# A pod that is never without a prefill is timed over this many.
_PREFILLS_A_TIMING = 8
# Pods of a service are alike. A smaller difference is noise, and would send all to one of them.
_NOTABLE_SLOWNESS = math.log(1.5)
_SLOWNESS_GAIN = 0.2
_SLOWNESS_SECONDS = 60  # a pod that is shunned for being slow gets another try
# Room on the device is counted by every so many blocks of each prompt, which keeps a request cheap.
# That can only make a pod seem emptier than it is.
_MARKS_A_DEVICE = 256


class Prefill(msgspec.Struct, eq=False, gc=False):
    tokens: int  # to compute
    work: float  # the seconds for which that takes up the pod
    amounts: Amounts | None  # None if nothing will show when it is over
    due: float = 0  # when its first token is expected
    passing: bool = False
    over: bool = False


class Load:
    def __init__(self) -> None:
        self.running = 0
        self.running_tokens = 0
        self.device_tokens = math.inf  # the most that can run at once
        self.pinned_tokens = 0  # of the running prompts, with a shared prefix counted once
        self._pins: dict[bytes, int] = {}
        self._mark_tokens = 0
        # What the service's other router replicas have given it.
        self.others_running = self.others_tokens = 0
        self.others_until = 0.0
        self.queued_tokens = 0
        self.slowness = 1.0  # against the service's rates
        self.free_at = 0.0
        self._watched: list[Prefill] = []
        self._late_from = 0.0
        self._passing = 0.0
        self._passing_left = 0.0  # so that a long prefill takes twice its time at most
        self._unseen_work = 0.0
        self._unseen_until = 0.0
        self._timed_from = 0.0
        self._timed: list[Amounts] | None = []  # None when the timing is spoilt
        self._log_slowness = 0.0
        self._timed_at = 0.0

    def wait(self, now: float) -> float:
        """Seconds until the prefills that this replica gave it are over."""
        wait = self._unseen_until - now if self._unseen_until > now else 0.0
        if watched := self._watched:
            if self.free_at > now:
                wait += self.free_at - now
            # What is late by some time is likely to take as long again.
            if now > self._late_from:
                most = watched[0].work if len(watched) == 1 else PATIENCE_SECONDS
                wait += min(now - self._late_from, most)
        return wait

    def opens_at(self, now: float, lead: float) -> float:
        """From when it should be sent more."""
        # Several are late and none ends, so the engine has a queue of its own: it is out of room.
        if len(self._watched) > 1 and now > self._late_from + lead:
            return max(self.free_at - lead, self._late_from + PATIENCE_SECONDS)
        return self.free_at - lead

    def review(self, now: float) -> None:
        if now > self._timed_at + _SLOWNESS_SECONDS:
            self.slowness, self._log_slowness = 1.0, 0.0

    def lets_pass(self, work: float, now: float) -> bool:
        long = self.free_at - now - self._passing
        return work <= self._passing_left and (self._passing + work) * PASSING_RATIO <= long

    def marks(self, blocks: Sequence[bytes], block_size: int) -> Sequence[bytes]:
        if self.device_tokens == math.inf:
            return ()
        stride = int(self.device_tokens) // (block_size * _MARKS_A_DEVICE) or 1
        self._mark_tokens = stride * block_size
        return blocks[stride - 1 :: stride]

    def shared_tokens(self, blocks: Sequence[bytes], block_size: int) -> int:
        """What a prompt has in common with those that run."""
        return sum(map(self._pins.__contains__, self.marks(blocks, block_size))) * self._mark_tokens

    def pin(self, marks: Sequence[bytes], change: int) -> None:
        pins = self._pins
        for mark in marks:
            if users := pins.get(mark, 0) + change:
                pins[mark] = users
            else:
                del pins[mark]
        self.pinned_tokens = len(pins) * self._mark_tokens

    def start(self, prefill: Prefill, rates: Rates, now: float) -> None:
        self.queued_tokens += prefill.tokens
        if prefill.amounts is None:
            self._unseen_work += prefill.work
            self._unseen_until = max(now, self._unseen_until) + prefill.work
            if prefill.work > rates.request:
                self._timed = None
            return
        if not self._watched:
            self._timed_from = now
            self._timed = [] if self._unseen_until < now + rates.request else None
        if prefill.passing:
            self._passing += prefill.work
            self._passing_left -= prefill.work
        else:
            self._passing_left = max(self._passing_left, prefill.work)
        begins = max(now, self.free_at)
        self.free_at = begins + prefill.work
        prefill.due = begins + rates.seconds(prefill.amounts) * self.slowness
        if not self._watched:
            self._late_from = prefill.due
        elif prefill.passing:
            self._late_from += prefill.work
        self._watched.append(prefill)

    def finish(self, prefill: Prefill, rates: Rates, now: float, *, on_time: bool) -> None:
        """`on_time` says that the prefill ended just now, and was not dropped or noticed late."""
        prefill.over = True
        self.queued_tokens -= prefill.tokens
        if prefill.amounts is None:
            self._unseen_work -= prefill.work
            self._unseen_until = min(self._unseen_until, now + self._unseen_work)
            return
        watched = self._watched
        oldest = prefill is watched[0]
        watched.remove(prefill)
        if prefill.passing:
            self._passing -= prefill.work
        left = sum([other.work for other in watched])
        self.free_at = now + left if oldest else min(self.free_at, now + left)
        if watched:
            next_due = now + watched[0].work if oldest else max(now, self._late_from)
            self._late_from = max(next_due, now + rates.request)
        else:
            self.free_at = self._passing = self._passing_left = 0.0
        if not on_time:
            self._timed = None
        elif self._timed is None:
            self._timed_from, self._timed = now, []
        else:
            # Prefills that overlap are timed together, however the engine mixes them.
            self._timed.append(prefill.amounts)
            if not watched or (oldest and len(self._timed) >= _PREFILLS_A_TIMING):
                self._learn(self._timed, rates, now)

    def _learn(self, timed: list[Amounts], rates: Rates, now: float) -> None:
        seconds = now - self._timed_from
        self._timed_from, self._timed_at, self._timed = now, now, []
        if seconds <= 0:
            return
        amounts = timed[0]
        for more in timed[1:]:
            amounts = tuple(map(operator.add, amounts, more, strict=False))
        rates.learn(amounts, seconds / self.slowness)
        error = math.log(seconds / rates.seconds(amounts)) - self._log_slowness
        self._log_slowness += _SLOWNESS_GAIN * max(-1.0, min(1.0, error))
        notable = abs(self._log_slowness) > _NOTABLE_SLOWNESS
        self.slowness = math.exp(self._log_slowness) if notable else 1.0
