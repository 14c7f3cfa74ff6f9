"""Which request last used each block, evicted or not, and so which conversations come back."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from inference.eviction.odds import SPAN_ENDS, Kind, Odds

_TURN_STEPS = (1, 2, 3, 5)
_PAUSE_STEPS = (1, 128, 256)
_NEW_TOKEN_STEPS = (1024, 4096, 16_384)


@dataclass(slots=True, eq=False)
class _Run:
    """Blocks that one request used, and that are likely to be used again together."""

    odds: Odds
    kind: Kind
    turns: int  # of its conversation; 0 for a head that several share, and for adopted blocks
    at: int
    serial: int
    blocks: Sequence[bytes]
    size: int
    waiting: int  # how many have not been used since
    reported: int  # how many were waiting when the present span of ages began


def _kind(turns: int, pause: int, new_tokens: int) -> Kind:
    size = bisect_right(_NEW_TOKEN_STEPS, new_tokens)
    return (
        bisect_right(_TURN_STEPS, turns),
        bisect_right(_PAUSE_STEPS, pause),
        size if turns else -1 - size,  # a long opening means something else than a long reply
    )


class History:
    def __init__(self, most_blocks: int, block_tokens: int) -> None:
        self.now = self.refitted = 0  # in requests
        self._most_blocks = most_blocks
        self._block_tokens = block_tokens
        # System prompts and documents come back at quite another pace than conversations.
        self._heads, self._conversations = Odds(), Odds()
        self._last: dict[bytes, _Run] = {}
        self._runs: dict[int, list[_Run]] = {}  # by `at`
        self._oldest = self._listed = self._serial = 0

    def rank(self, block: bytes) -> tuple[float, int]:
        """The lowest should go first. Where the odds are equal, it is the least recently used."""
        if (run := self._last.get(block)) is None:
            return 0.0, 0
        # As of the last refit, so that ranks taken at different moments can be compared.
        return run.odds.worth(run.kind, self.refitted - run.at), run.serial

    def refit(self) -> None:
        for odds in (self._heads, self._conversations):
            odds.refit(self.now - self.refitted)
        self.refitted = self.now

    def visit(self, blocks: Sequence[bytes]) -> None:
        """Learns from one request's blocks, head first."""
        before = [*map(self._last.get, blocks)]
        known = next((n for n in range(len(blocks), 0, -1) if before[n - 1]), 0)
        turns, pause, shared = 0, 0, known
        if known and (latest := before[known - 1]) and latest.turns:
            turns, pause = latest.turns, self.now - latest.at
            if latest.blocks[-1] == blocks[known - 1]:  # otherwise two prompts part here
                shared = before.index(latest)
        for run, count in Counter(before).items():
            if run:
                self._take(run, count)
        kind = _kind(turns, pause, (len(blocks) - known) * self._block_tokens)
        self._open(self._conversations, kind, turns + 1, blocks[shared:])
        self._open(self._heads, (min(shared.bit_length(), 8),), 0, blocks[:shared])
        self._tick()

    def adopt(self, blocks: Sequence[bytes]) -> None:
        """Ranks blocks that no request here has used, the first highest, and learns nothing."""
        for block in reversed(blocks):
            run = self._last.get(block)
            if run is None or not run.kind:
                self._open(self._conversations, (), 0, [block])
        self._forget()

    def _take(self, run: _Run, count: int) -> None:
        run.waiting -= count
        if not run.waiting:
            self._listed -= len(run.blocks) - 1
            run.blocks = run.blocks[-1:]

    def _open(self, odds: Odds, kind: Kind, turns: int, blocks: Sequence[bytes]) -> None:
        if size := len(blocks):
            self._serial += 1
            run = _Run(odds, kind, turns, self.now, self._serial, blocks, size, size, size)
            self._last.update(dict.fromkeys(blocks, run))
            self._runs.setdefault(self.now, []).append(run)
            self._listed += size

    def _tick(self) -> None:
        self.now += 1
        for span, age in enumerate(SPAN_ENDS):
            for run in self._runs.get(self.now - age, ()):
                if run.reported and run.kind:
                    used = run.reported - run.waiting
                    run.odds.record(run.kind, span, run.reported / run.size, used / run.size)
                    run.reported = run.waiting
        self._forget()

    def _forget(self) -> None:
        while self._listed > self._most_blocks or self.now - self._oldest >= SPAN_ENDS[-1]:
            for run in self._runs.pop(self._oldest, ()):
                self._listed -= len(run.blocks)
                for block in run.blocks:
                    if self._last.get(block) is run:
                        del self._last[block]
            self._oldest = min(self._oldest + 1, self.now)
