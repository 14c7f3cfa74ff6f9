"""Picks the pod that should give the first token soonest. Pure: no clock, state or I/O."""

from collections.abc import Sequence

import msgspec


class Costs(msgspec.Struct, frozen=True):
    """Time, counted in the time that a pod takes to compute one token of a prompt."""

    host_token: float = 0.01
    peer_token: float = 0.02
    # Each running request makes every step longer.
    running_request: float = 16


class Match(msgspec.Struct, frozen=True, gc=False):
    """The tokens of a prompt's prefix that a pod would take from each tier."""

    device: int = 0
    host: int = 0
    peer: int = 0

    @property
    def tokens(self) -> int:
        return self.device + self.host + self.peer


class Candidate(msgspec.Struct, frozen=True, gc=False):
    prompt_tokens: int  # by this pod's tokenizer
    match: Match
    queued_tokens: int  # still to compute, for requests that came earlier
    in_flight: int


class Decision(msgspec.Struct, frozen=True, gc=False):
    chosen: int  # a position among the candidates
    scores: tuple[float, ...]  # each candidate's time to the first token


def time_to_first_token(candidate: Candidate, costs: Costs) -> float:
    match = candidate.match
    return (
        candidate.queued_tokens
        + candidate.in_flight * costs.running_request
        + match.host * costs.host_token
        + match.peer * costs.peer_token
        + (candidate.prompt_tokens - match.tokens)
    )


def pick(candidates: Sequence[Candidate], costs: Costs) -> Decision:
    """A tie goes to the earlier candidate. With no tokens known, the least loaded one wins."""
    scores = tuple([time_to_first_token(candidate, costs) for candidate in candidates])
    return Decision(scores.index(min(scores)), scores)
