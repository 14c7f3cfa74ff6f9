"""Decides when each request goes to a pod, and to which. Time is passed in, and there is no I/O.

An engine takes prompts in the order that they come. So a pod is given only enough to stay busy, and
only what fits on its device. The rest waits here, where a short prompt can go first and any pod can
still be chosen.
"""

import bisect
import math
from collections.abc import Collection

import msgspec

from router.load import PATIENCE_SECONDS, Load, Prefill
from router.queue import Place, Queue
from router.rates import Rates
from router.request import Booking, Decision, Grant, Request
from router.scheduler import Candidate, Match, pick

# Kept in a pod's backlog besides the time that a request takes to get there, for full batches.
LEAD_SECONDS = 0.05
MOST_HELD_BYTES = 256 * 2**20
MOST_HELD_SECONDS = 300  # of work for each pod
_MOST_RETRY_SECONDS = 60
# A long queue is gone through a little at a time, so that the streams do not stall. Behind its
# head, a request that chose to wait for a pod is not asked again for a moment.
_CANDIDATES_A_RELEASE = 128
_SENDS_A_RELEASE = 16
_MOST_LOOKS_A_RELEASE = 12
_HEAD = 2
_BOOKING_SECONDS = 0.5
_HEAD_BOOKING_SECONDS = 0.02  # only while releases are cut short, or none would get past the head
# After this a prompt queues in the engine, where smaller ones cannot keep taking the room.
ROOM_SECONDS = 30
_NOTHING_PROMISED: dict[Load, float] = {}


def _lacks_room(candidate: Candidate) -> bool:
    return candidate.exact and candidate.load.pinned_tokens > 0 and candidate.excess() > 0


class Dispatcher:
    """While `held` has requests, `release` is due after each change, and at the time it returns."""

    def __init__(self, most_held: int) -> None:
        self.rates = Rates()
        self.most_held = most_held
        self.loads: Collection[Load] = ()  # of the pods that take requests
        self.held: dict[Request, Place[Request]] = {}
        self._queue: Queue[Request] = Queue()
        self._computing: dict[bytes, Grant] = {}
        self._prefilling = 0
        self._looks_left = 0
        self._cut_short = False
        self._sweep_began = 0.0  # the first of the releases that it takes to reach the queue's end
        self._awaits_room = False
        self._following: set[Request] = set()

    def arrive(self, request: Request, now: float) -> None:
        candidates = request.candidates()
        if not candidates:
            request.find_no_pod()
            return
        if now > self.rates.review_at:
            self.rates.review(now)
        candidate, work = self._pick(request, candidates, now, _NOTHING_PROMISED)
        if not candidate.tokens:  # nothing is known to need computing
            self._send(request, candidate, work, now, passing=True)
            return
        if self._computing and self._follows(request, candidates, now):
            work = self.rates.computing(request.shared_tokens, candidate.tokens)
        elif _lacks_room(candidate):
            pass
        elif candidate.load.opens_at(now, self._lead()) <= now:
            # Those that are held have the first claim to a pod that is open.
            if not self.held:
                self._send(request, candidate, work, now, passing=False)
                return
        elif candidate.load.lets_pass(work, now):
            self._send(request, candidate, work, now, passing=True)
            return
        self._hold(request, work, now)

    def withdraw(self, request: Request, served: float = 0) -> None:
        self._queue.remove(self.held.pop(request), served)
        self._following.discard(request)

    def prefilled(self, grant: Grant, now: float, *, on_time: bool) -> None:
        if grant.prefill.over:
            return
        self._prefilling -= grant.prefill.amounts is not None
        grant.candidate.load.finish(grant.prefill, self.rates, now, on_time=on_time)
        for block in grant.new_blocks:
            if self._computing.get(block) is grant:
                del self._computing[block]
        grant.new_blocks = ()
        grant.computed |= on_time

    def end(self, grant: Grant, now: float) -> None:
        self.prefilled(grant, now, on_time=False)
        grant.candidate.load.running -= 1
        grant.candidate.load.running_tokens -= grant.candidate.tokens
        if grant.marks:
            grant.candidate.load.pin(grant.marks, -1)

    def release(self, now: float) -> float:
        """Sends what can go now, and says when to look again if nothing else happens."""
        for request in [r for r in self._following if not self._is_awaited(r.leader, now)]:
            self._following.remove(request)
        looks = _CANDIDATES_A_RELEASE // (len(self.loads) or 1)
        self._looks_left = max(_HEAD + 1, min(looks, _MOST_LOOKS_A_RELEASE))
        head_seconds = _HEAD_BOOKING_SECONDS if self._cut_short else 0
        if not self._cut_short:
            self._sweep_began = now
        self._cut_short, sends = False, 0
        while self.held and self._release_one(now, head_seconds):
            sends += 1
            self._looks_left += sends < _SENDS_A_RELEASE
        if self._cut_short:
            return now
        lead = self._lead()
        times = [at for load in self.loads if (at := load.opens_at(now, lead)) > now]
        times += [r.leader.prefill.due + PATIENCE_SECONDS for r in self._following if r.leader]
        if self.held and self._awaits_room:
            times.append(now + _BOOKING_SECONDS)
        return min(times, default=math.inf)

    def _release_one(self, now: float, head_seconds: float) -> bool:
        """Goes down the queue. A request that is better off waiting books its pod for itself."""
        lead = self._lead()
        closed = {load for load in self.loads if load.opens_at(now, lead) > now}
        promised: dict[Load, float] = {}
        self._awaits_room = False
        waiting = (place for place in self._queue if place.item not in self._following)
        for position, place in enumerate(waiting):
            request = place.item
            if booking := request.booking:
                load = booking.load
                is_full = load.pinned_tokens >= booking.full_at
                # None lapses during a sweep, or a slow one would never get past the same few.
                lapsed = now - head_seconds
                if position >= _HEAD:
                    lapsed = self._sweep_began - _BOOKING_SECONDS
                if booking.made_at >= lapsed and (is_full or load in closed):
                    promised[load] = promised.get(load, 0) + booking.work
                    self._awaits_room |= is_full
                    continue
            if not self._looks_left:
                self._cut_short = True
                break
            self._looks_left -= 1
            candidates = self._candidates(request)
            if not candidates:
                self.withdraw(request)
                request.find_no_pod()
                return True
            if self._computing and self._follows(request, candidates, now):
                # It moves up, since it now has less to compute.
                work = self.rates.computing(request.shared_tokens, candidates[0].tokens)
                self._queue.shorten(place, work)
                return True
            candidate, work = self._pick(request, candidates, now, promised)
            load = candidate.load
            is_open = load.opens_at(now, lead) <= now
            is_full = now < place.arrived + ROOM_SECONDS and _lacks_room(candidate)
            if not is_full and (is_open or load.lets_pass(work, now)):
                self.withdraw(request, served=work)
                self._send(request, candidate, work, now, passing=not is_open)
                return True
            self._awaits_room |= is_full
            if len(closed) == len(self.loads):
                break
            request.booking = Booking(load, work, now, load.pinned_tokens if is_full else math.inf)
            promised[load] = promised.get(load, 0) + work
        return False

    def _candidates(self, request: Request) -> list[Candidate]:
        candidates = request.candidates()
        if (leader := request.leader) and leader.computed:
            # The index may be a moment behind the first token.
            for at, candidate in enumerate(candidates):
                behind = candidate.match.tokens < request.shared_tokens
                if behind and candidate.load is leader.candidate.load:
                    match = Match(device=request.shared_tokens)
                    candidates[at] = msgspec.structs.replace(candidate, match=match)
        return candidates

    def _follows(self, request: Request, candidates: list[Candidate], now: float) -> bool:
        """Makes a request wait, if a pod is computing enough of what it lacks."""
        best = max(candidates, key=lambda candidate: candidate.match.tokens)
        cached, blocks, size = best.match.tokens, best.blocks, best.block_size
        reusable = min(len(blocks), (best.tokens - 1) // size)
        first = cached // size
        leader = self._computing.get(blocks[first]) if first < reusable else None
        if not (leader and self._is_awaited(leader, now)):
            return False
        theirs = leader.candidate.blocks
        end = min(reusable, len(theirs))
        shared = size * bisect.bisect(
            range(end), False, first, key=lambda n: blocks[n] != theirs[n]
        )
        saved = self.rates.computing(cached, shared)
        # Waiting also takes as long as the part of the other prompt that is of no use here.
        if saved < self.rates.request + self.rates.computing(shared, leader.candidate.tokens):
            return False
        request.leader, request.shared_tokens = leader, shared
        self._following.add(request)
        return True

    def _is_awaited(self, leader: Grant | None, now: float) -> bool:
        if leader is None or leader.prefill.over:
            return False
        return now < leader.prefill.due + PATIENCE_SECONDS

    def _pick(
        self, request: Request, candidates: list[Candidate], now: float, promised: dict[Load, float]
    ) -> tuple[Candidate, float]:
        crowd = (len(self.held) + self._prefilling) / (len(self.loads) or 1)
        chosen, work, _ = pick(candidates, self.rates, now, promised, crowd)
        if request.witness:
            request.witness(Decision(request, candidates, chosen, self.rates, now, promised, crowd))
        return chosen, work

    def _lead(self) -> float:
        return LEAD_SECONDS + self.rates.request

    def _send(
        self, request: Request, candidate: Candidate, work: float, now: float, *, passing: bool
    ) -> None:
        cached = candidate.match.tokens
        amounts = candidate.amounts() if request.is_watched(candidate) else None
        marks = candidate.load.marks(candidate.blocks, candidate.block_size)
        prefill = Prefill(candidate.tokens - cached, work, amounts, 0, passing)
        grant = Grant(candidate, prefill, marks)
        if marks:
            candidate.load.pin(marks, 1)
        candidate.load.running += 1
        candidate.load.running_tokens += candidate.tokens
        candidate.load.start(grant.prefill, self.rates, now)
        self._prefilling += amounts is not None
        if amounts and work > self.rates.request:
            grant.new_blocks = candidate.blocks[cached // candidate.block_size :]
            self._computing.update(dict.fromkeys(grant.new_blocks, grant))
        request.send(grant)

    def _hold(self, request: Request, work: float, now: float) -> None:
        pods = max(1, len(self.loads))
        shares = 1 / self.most_held, request.size / MOST_HELD_BYTES, work / pods / MOST_HELD_SECONDS
        place = self.held[request] = Place(request, request.tenant, now, work, min(1, max(shares)))
        self._queue.add(place)
        while surplus := self._queue.surplus():
            self.withdraw(surplus.item)
            seconds = sum([other.work for other in self.held.values()]) / pods
            surplus.item.turn_away(max(1, min(_MOST_RETRY_SECONDS, math.ceil(seconds))))
