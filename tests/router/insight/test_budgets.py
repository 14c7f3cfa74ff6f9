import itertools
import operator
import random
import tracemalloc

import msgspec
import numpy as np
import pytest

from router.insight.analyst import Analyst
from router.insight.capacity import CapacityCurve
from router.insight.tally import Tally
from router.load import Load
from router.scheduler import Candidate, Match


def test_a_tally_adds_up_and_never_falls_however_wild_the_estimates():
    chance, tally, total = random.Random(0), Tally(4), 0
    for _ in range(500):
        before, tokens = list(tally.counts), chance.randrange(100)
        total += tokens
        if chance.random() < 0.5:
            tally.studied += tokens
            tally.found[chance.randrange(4)] += chance.choice([0, 0, 0.4, 300])
        tally.settle(total)
        assert sum(tally.counts) == total
        assert all(map(operator.le, before, tally.counts, strict=False))


def test_the_curves_memory_levels_off_under_prompts_that_never_repeat():
    curve, chance = CapacityCurve(lambda: 0, most_marks=1000), np.random.default_rng(0)

    def peak_over(prompts):
        tracemalloc.reset_peak()
        for _ in range(prompts):
            curve.use(chance.integers(2**64, size=4096, dtype=np.uint64), 512, 0)
            list(curve.make_room(512))
        return tracemalloc.get_traced_memory()[1]

    tracemalloc.start()
    try:
        early = peak_over(300)  # twice the largest capacity
        share = curve.followed_share
        late = peak_over(1500)
    finally:
        tracemalloc.stop()
    assert late < 1.1 * early
    assert curve.followed_share == share  # from here on it forgets, and gets no coarser


async def test_prompts_beyond_the_budget_are_taken_to_be_like_those_that_were_studied():
    analyst, chance, load, count = Analyst(lambda: 0), random.Random(0), Load(), 5000
    for is_evicted in itertools.islice(itertools.cycle([True, False]), count):
        blocks = [chance.randbytes(8) for _ in range(4)]
        for block in blocks * is_evicted:
            analyst.lose(block)
        chosen = Candidate(load, 65, Match(), blocks, 16)
        analyst.see(chosen, 65, [chosen], {})
    await analyst.catch_up()

    causes = analyst.causes()
    assert 0 < len(analyst.unshared) < count / 10
    assert (causes.evicted, causes.last_block) == (pytest.approx(32 * count, rel=0.01), count)
    assert sum(msgspec.structs.astuple(causes)) == sum(analyst.tokens_by_capacity()) == 65 * count
