"""The hit rate that one LRU cache of each size would have had on the traffic.

A block hits if the blocks used since its last use, and itself, fit in the cache (Mattson's stack
distance). Only blocks whose id is under a limit are followed, each standing for those that are not,
and the limit falls as memory fills (as in SHARDS, by Waldspurger and others).
"""

import bisect
import itertools
from collections.abc import Callable, Iterator

import msgspec
import numpy as np

from router.insight.config import CAPACITY_BOUNDS
from router.insight.fingerprints import Hashes, as_hashes
from router.insight.tally import Tally

MOST_MARKS = 2**16
ALL_IDS = 2**64 - 1
_MARKS_A_STEP = 2048


class Sample(msgspec.Struct, frozen=True, array_like=True):
    """One prompt's followed blocks, for the other replicas."""

    marks: bytes
    limit: int
    block_size: int


class CapacityCurve:
    def __init__(self, held_blocks: Callable[[], int], most_marks: int = MOST_MARKS) -> None:
        self.tally = Tally(len(CAPACITY_BOUNDS) + 1)
        self._held_blocks = held_blocks
        self._most_marks = most_marks
        self._limit = ALL_IDS
        self._is_overfull = False  # it still has marks over the limit
        self._serials = itertools.count(1)
        self._last_use: dict[int, int] = {}  # the serial of each mark's last prompt
        self._uses: list[int] = []  # the same serials, in order

    @property
    def followed_share(self) -> float:
        return self._limit / ALL_IDS

    def use(self, blocks: Hashes, block_size: int, cached_blocks: int) -> Sample:
        """Counts one of this replica's prompts."""
        followed = blocks <= self._limit
        marks, weight = blocks[followed], block_size / self.followed_share
        sample = Sample(marks.tobytes(), self._limit, block_size)
        self.tally.studied += len(blocks) * block_size
        known = 0
        for ahead, count in self._touch(marks.tolist()):
            self._count(ahead * weight, (ahead + count) * weight)
            known += count
        if known < len(marks):
            # A pod can hold what was never in a prompt here: an answer, or all from before a start.
            held = max(0, int(np.count_nonzero(followed[:cached_blocks])) - known)
            if held:
                fitting = bisect.bisect_left(CAPACITY_BOUNDS, self._held_blocks() * block_size)
                self.tally.found[fitting] += held * weight
            self.tally.found[-1] += (len(marks) - known - held) * weight
        return sample

    def hear(self, sample: Sample) -> None:
        """Another replica's prompt ages this one's blocks, or renews them."""
        self.thin(sample.limit)
        marks = as_hashes([sample.marks])
        self._touch(marks[marks <= self._limit].tolist())

    def thin(self, limit: int) -> None:
        if limit < self._limit:
            self._limit, self._is_overfull = limit, bool(self._uses)

    def make_room(self, block_size: int) -> Iterator[None]:
        """Must be run to its end, in steps if need be, after each of the calls above."""
        if self._is_overfull:
            yield from self._keep(after=0)
        while len(self._uses) > self._most_marks:
            within_reach = int(CAPACITY_BOUNDS[-1] / block_size * self.followed_share)
            if within_reach < self._most_marks * 3 // 4:
                yield from self._keep(after=self._uses[-within_reach - 1])
            else:
                self.thin(self._limit * 3 // 4)
                yield from self._keep(after=0)

    def _touch(self, marks: list[int]) -> list[tuple[int, int]]:
        """For each run of known marks, how many were ahead of it, and its length."""
        uses, runs, taken = self._uses, [], 0
        for serial, run in itertools.groupby(map(self._last_use.get, marks)):
            if serial is not None:
                # A prefix loses its tail first, so the run leads what its prompt has left.
                count, end = len(list(run)), bisect.bisect_right(uses, serial)
                runs.append((len(uses) - end + taken, count))
                del uses[end - count : end]
                taken += count
        newest = next(self._serials)
        self._last_use.update(dict.fromkeys(marks, newest))
        uses += [newest] * len(marks)
        return runs

    def _count(self, start: float, end: float) -> None:
        kind = bisect.bisect_right(CAPACITY_BOUNDS, start)
        while start < end:
            top = min(end, CAPACITY_BOUNDS[kind]) if kind < len(CAPACITY_BOUNDS) else end
            self.tally.found[kind] += top - start
            start, kind = top, kind + 1

    def _keep(self, after: int) -> Iterator[None]:
        """Drops the marks over the limit, and those last used no later than `after`."""
        marks, limit = iter(self._last_use.items()), self._limit
        kept: dict[int, int] = {}
        uses = []
        while some := list(itertools.islice(marks, _MARKS_A_STEP)):
            staying = {mark: use for mark, use in some if mark <= limit and use > after}
            kept |= staying
            uses.append(np.fromiter(staying.values(), np.int64))
            yield
        self._last_use = kept
        yield
        self._uses = np.sort(np.concatenate(uses)).tolist() if uses else []
        self._is_overfull = False
