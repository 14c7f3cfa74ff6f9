import random

import pytest

from benchmarks.capacity_curve import predicted
from benchmarks.eviction import hit_rate
from benchmarks.simulator.eviction import Lru
from benchmarks.simulator.traces import TRACE_BLOCK_TOKENS, Arrival

CAPACITIES = (2**16, 2**18, 2**20, 2**22)


@pytest.fixture(scope="module")
def chats():
    """They open with one of three system prompts, and return after pauses of all lengths."""
    chance = random.Random(0)

    def new(count):
        return [chance.randbytes(8) for _ in range(count)]

    openings, arrivals = [new(4) for _ in range(3)], []
    for at in range(3000):
        back = int(2 ** chance.uniform(0, 10))
        returns = back <= at and chance.random() < 0.7
        history = arrivals[-back].blocks[:60] if returns else chance.choice(openings)
        blocks = history + new(chance.randrange(8))
        arrivals.append(Arrival(at, len(blocks) * TRACE_BLOCK_TOKENS + 100, 1, blocks))
    return arrivals


@pytest.mark.parametrize(("followed_share", "error"), [(1, 1e-9), (1 / 8, 0.04)])
def test_the_predicted_hit_rates_are_those_of_simulated_caches(chats, followed_share, error):
    simulated = [hit_rate(Lru(tokens // TRACE_BLOCK_TOKENS), chats) for tokens in CAPACITIES]
    curve = predicted(chats, followed_share)
    assert [curve[tokens] for tokens in CAPACITIES] == pytest.approx(simulated, abs=error)
    assert simulated[-1] - simulated[0] > 0.2
