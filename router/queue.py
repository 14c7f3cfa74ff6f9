"""The order in which held requests are served: fair between tenants, short first, and aged."""

import bisect
import heapq
import operator
from collections.abc import Iterator

# Later requests go ahead of one for at most this many times the work that it needs more than they.
AGING = 10


class Place[T]:
    __slots__ = ("arrived", "item", "share", "tenant", "work")

    def __init__(self, item: T, tenant: str, arrived: float, work: float, share: float) -> None:
        self.item = item
        self.tenant = tenant
        self.arrived = arrived
        self.work = work
        self.share = share  # of the queue's room


def _rank[T](place: Place[T]) -> float:
    return place.arrived + AGING * place.work


class _Line[T]:
    """One tenant's requests."""

    def __init__(self, served: float) -> None:
        self.places: list[Place[T]] = []
        self.served = served  # seconds of work
        self.share = 0.0

    def turns(self) -> Iterator[tuple[float, Place[T]]]:
        served = self.served
        for place in self.places:
            served += place.work
            yield served, place


class Queue[T]:
    def __init__(self) -> None:
        self._lines: dict[str, _Line[T]] = {}
        self._served = 0.0  # the most of any tenant, also of those that have nothing held now

    def __iter__(self) -> Iterator[Place[T]]:
        """The queue must not change meanwhile."""
        if len(self._lines) == 1:
            return iter(next(iter(self._lines.values())).places)
        turns = [line.turns() for line in self._lines.values()]
        return (place for _, place in heapq.merge(*turns, key=operator.itemgetter(0)))

    def add(self, place: Place[T]) -> None:
        line = self._lines.get(place.tenant)
        if line is None:
            # A tenant saves up nothing while it is away.
            line = self._lines[place.tenant] = _Line(self._served)
        bisect.insort(line.places, place, key=_rank)
        line.share += place.share

    def remove(self, place: Place[T], served: float = 0) -> None:
        line = self._lines[place.tenant]
        line.places.remove(place)
        line.served += served
        self._served = max(self._served, line.served)
        line.share -= place.share
        if not line.places:
            del self._lines[place.tenant]

    def shorten(self, place: Place[T], work: float) -> None:
        place.work = work
        self._lines[place.tenant].places.sort(key=_rank)

    def surplus(self) -> Place[T] | None:
        """While the queue is over full, the last request of the tenant that takes up the most."""
        lines = self._lines.values()
        if round(sum([line.share for line in lines]), 9) <= 1:
            return None
        return max(lines, key=operator.attrgetter("share")).places[-1]
