"""Other routers' published rules. Each sends a request at once to the pod with the lowest score.

They are given exact knowledge of the caches, and of each prefill's progress. None of them counts a
peer's blocks, so with peer pull they choose as they do without, and the pod then pulls.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.simulator.hardware import Hardware
from router.scheduler import Match

_STICKY_MATCH = 0.8
_STICKY_SECONDS = 18
_HOST_CREDIT = 0.75


@dataclass(slots=True)
class View:
    """One pod, for one prompt."""

    tokens: int
    match: Match
    pending: int  # prompt tokens that it has yet to compute
    running: int
    running_tokens: int

    @property
    def uncached(self) -> int:
        return self.tokens - self.match.device - self.match.host


Rule = Callable[[Sequence[View], Hardware], Sequence[float]]


def llumnix(views: Sequence[View], hardware: Hardware) -> list[float]:
    return [view.uncached + view.pending for view in views]


def llm_d(views: Sequence[View], hardware: Hardware) -> list[float]:
    bonus = _STICKY_SECONDS / hardware.token
    return [
        v.uncached + v.pending - bonus * (v.tokens - v.uncached >= v.tokens * _STICKY_MATCH)
        for v in views
    ]


def dynamo(views: Sequence[View], hardware: Hardware) -> list[float]:
    """In tokens, which orders pods as blocks do. No pod here has a disk tier."""
    return [
        v.pending + v.tokens - v.match.device - _HOST_CREDIT * v.match.host + v.running_tokens
        for v in views
    ]


def lmetric(views: Sequence[View], hardware: Hardware) -> list[float]:
    return [(view.uncached + view.pending) * (view.running + 1) for view in views]


RULES: dict[str, Rule] = {"Llumnix": llumnix, "llm-d": llm_d, "Dynamo": dynamo, "LMetric": lmetric}
