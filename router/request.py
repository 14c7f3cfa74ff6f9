"""A request as the dispatcher sees it, and what the dispatcher gives it."""

from collections.abc import Callable, Mapping, Sequence

import msgspec

from router.load import Load, Prefill
from router.rates import Rates
from router.scheduler import Candidate


class Grant(msgspec.Struct, eq=False, gc=False):
    """A request's share of a pod's load, from the decision until `Dispatcher.end`."""

    candidate: Candidate
    prefill: Prefill
    marks: Sequence[bytes]
    new_blocks: Sequence[bytes] = ()  # those that others may wait for
    computed: bool = False  # they are known to exist


class Booking(msgspec.Struct, frozen=True, gc=False):
    """The pod that a held request chose to wait for."""

    load: Load
    work: float
    made_at: float
    full_at: float  # the pod's pinned tokens, if they left no room


class Decision(msgspec.Struct, frozen=True):
    """All that a pod was picked by. It holds only during the call that it is passed to."""

    request: Request
    candidates: Sequence[Candidate]
    chosen: Candidate
    rates: Rates
    now: float
    promised: Mapping[Load, float]
    crowd: float


Witness = Callable[[Decision], None]


class Request:
    """What the dispatcher needs of a request. It is told its fate by one call of the last three."""

    tenant: str
    size: int  # in bytes
    leader: Grant | None = None  # computes a prefix of this prompt, or has just done so
    shared_tokens = 0
    booking: Booking | None = None
    witness: Witness | None = None

    def candidates(self) -> list[Candidate]:
        raise NotImplementedError

    def is_watched(self, candidate: Candidate) -> bool:
        """Whether there will be a sign when its prefill is over."""
        raise NotImplementedError

    def send(self, grant: Grant) -> None:
        raise NotImplementedError

    def turn_away(self, retry_seconds: int) -> None:
        raise NotImplementedError

    def find_no_pod(self) -> None:
        raise NotImplementedError
