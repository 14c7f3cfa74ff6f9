"""Picks the pod that should give the first token soonest. Time is passed in."""

import math
from collections.abc import Mapping, Sequence

import msgspec

from router.load import Load
from router.rates import Amounts, Rates

# A request's own work also delays others. Without that in the score, a busy service would spend
# itself on moving and recomputing prefixes. The figures come from benchmarks/simulator.
_COST_TO_EACH_WAITING = 2
_COST_TO_A_FULL_DEVICE = 0.4  # answers that a prefill stalls keep their room for longer
_MOST_WEIGHT = 5  # or a long queue for one prefix would never make an idle pod compute it


class Match(msgspec.Struct, frozen=True, gc=False):
    """The tokens of a prompt's prefix that a pod would take from each tier."""

    device: int = 0
    host: int = 0
    peer: int = 0

    @property
    def tokens(self) -> int:
        return self.device + self.host + self.peer


class Candidate(msgspec.Struct, frozen=True, gc=False):
    """A prompt as one pod would see it."""

    load: Load
    tokens: int
    match: Match
    blocks: Sequence[bytes] = ()
    block_size: int = 1
    exact: bool = True  # or else `tokens` is a guess

    def amounts(self) -> Amounts:
        match = self.match
        new, running = self.tokens - match.tokens, self.load.running + self.load.others_running
        return 1, new, new * (self.tokens - new / 2), match.host, match.peer, running

    def excess(self) -> float:
        """The tokens that would not fit on the device beside this replica's running prompts."""
        load = self.load
        excess = load.pinned_tokens + self.tokens - load.device_tokens
        if excess + load.others_tokens > 0:
            excess -= load.shared_tokens(self.blocks, self.block_size)
        return excess


def pick(
    candidates: Sequence[Candidate],
    rates: Rates,
    now: float,
    promised: Mapping[Load, float],
    crowd: float,
) -> tuple[Candidate, float, float]:
    """The best candidate, the earlier of equals, the seconds that it would compute for, its score.

    `promised` is the work of the held requests that are ahead of this one, and `crowd` the number
    of requests for each pod that are waiting for a first token.
    """
    best, least, its_work = candidates[0], math.inf, 0.0
    weight = min(1 + _COST_TO_EACH_WAITING * crowd, _MOST_WEIGHT)
    for candidate in candidates:
        load, match, tokens = candidate.load, candidate.match, candidate.tokens
        work = rates.computing(match.device + match.host + match.peer, tokens) * load.slowness
        seconds = (work + match.host * rates.host + match.peer * rates.peer) * weight
        if running := load.running + load.others_running:
            taken = load.pinned_tokens + load.others_tokens
            seconds += running * rates.running
            seconds += work * _COST_TO_A_FULL_DEVICE * taken / load.device_tokens
            if seconds >= least:
                continue
            seconds += load.wait(now) + max(0.0, load.others_until - now)
            # What does not fit on the device must wait for others to end.
            if taken + tokens > load.device_tokens and seconds < least:
                excess = candidate.excess() + load.others_tokens
                seconds += max(0, min(excess, tokens)) * rates.token
        if promised:
            seconds += promised.get(load, 0)
        if seconds < least:
            best, least, its_work = candidate, seconds, work
    return best, its_work, least
