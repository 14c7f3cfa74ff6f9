"""How likely each kind of block is to be used again at each age, learned as requests pass.

Ages are counted in requests, so a quiet night makes nothing old.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from itertools import pairwise

Kind = tuple[int, ...]  # a level for each trait; with none, it is every kind together

# Where each span of ages ends. Spans grow by half an octave, up to 65,536 requests.
SPAN_ENDS = tuple(round(2 ** (half / 2)) for half in range(4, 33))
_WIDTHS = [end - start for start, end in pairwise((0, *SPAN_ENDS))]

# An estimate starts from a broader one, which counts for as much as this many returns.
_TRAIT_DOUBT = 5.0
_SPAN_DOUBT = 40.0
_FIRST_RATE = 0.02
_MOST_RATE = 0.95
_HALF_LIFE = 20_000


class _Tally:
    def __init__(self) -> None:
        self.waited = [0.0] * len(SPAN_ENDS)
        self.returned = [0.0] * len(SPAN_ENDS)


class Odds:
    """A kind returns at the common rate times a factor for each trait, until it shows otherwise."""

    def __init__(self) -> None:
        self._tallies: defaultdict[Kind, _Tally] = defaultdict(_Tally)
        self._factors: defaultdict[tuple[int, int], float] = defaultdict(lambda: 1.0)
        self._common: list[float] = []
        self._worths: dict[Kind, list[float]] = {}
        self.refit(0)

    def record(self, kind: Kind, span: int, waited: float, returned: float) -> None:
        """Of `waited` prompts that reached this span unused, `returned` were used within it."""
        for each in {kind, ()}:
            self._tallies[each].waited[span] += waited
            self._tallies[each].returned[span] += returned

    def worth(self, kind: Kind, age: int) -> float:
        """The hits that a block can be expected to earn for each request that it stays."""
        if kind not in self._worths:
            self._worths[kind] = _worths(self._rates(kind))
        return self._worths[kind][bisect_right(SPAN_ENDS, age)]

    def refit(self, requests_since: int) -> None:
        fading = 0.5 ** (requests_since / _HALF_LIFE)
        for tally in self._tallies.values():
            tally.waited = [count * fading for count in tally.waited]
            tally.returned = [count * fading for count in tally.returned]
        everything, rate = self._tallies[()], _FIRST_RATE
        self._common = []
        for waited, returned in zip(everything.waited, everything.returned, strict=True):
            rate = (returned + 1) / (waited + 1 / rate)
            self._common.append(rate)
        self._fit_factors()
        self._worths.clear()

    def _fit_factors(self) -> None:
        """One round of proportional fitting, from where the last one left off."""
        kinds_with: defaultdict[tuple[int, int], list[Kind]] = defaultdict(list)
        usual = {}
        for kind, tally in self._tallies.items():
            usual[kind] = sum(n * rate for n, rate in zip(tally.waited, self._common, strict=True))
            for trait in enumerate(kind):
                kinds_with[trait].append(kind)
        for trait, kinds in kinds_with.items():
            returned = sum(sum(self._tallies[kind].returned) for kind in kinds)
            expected = sum(usual[kind] * self._scale(kind) for kind in kinds) / self._factors[trait]
            self._factors[trait] = (returned + _TRAIT_DOUBT) / (expected + _TRAIT_DOUBT)

    def _scale(self, kind: Kind) -> float:
        return math.prod(self._factors[trait] for trait in enumerate(kind))

    def _rates(self, kind: Kind) -> list[float]:
        tally, scale = self._tallies[kind], self._scale(kind)
        return [
            min(_MOST_RATE, (returned + _SPAN_DOUBT) / (waited + _SPAN_DOUBT / (rate * scale)))
            for waited, returned, rate in zip(
                tally.waited, tally.returned, self._common, strict=True
            )
        ]


def _worths(rates: list[float]) -> list[float]:
    """For each span, hits over time held, if a block is kept from then for the best length."""
    worths = [0.0]  # past the last span
    stretches: list[tuple[float, float]] = []  # the hits and time of later spans, the next on top
    for rate, width in zip(reversed(rates), reversed(_WIDTHS), strict=True):
        hits, time = rate, width * (1 - rate / 2)
        while stretches and stretches[-1][0] / stretches[-1][1] > hits / time:
            later_hits, later_time = stretches.pop()
            hits, time = hits + (1 - hits) * later_hits, time + (1 - hits) * later_time
        stretches.append((hits, time))
        worths.append(hits / time)
    return worths[::-1]
