import random

import pytest

from router.load import Load, Prefill
from router.rates import REVIEW_SECONDS, Rates
from router.scheduler import Candidate, Match, pick


def pod(*, queued=0, running=0, holding=0, slowness=1, prompt=4000, **match):
    load, rates = Load(), Rates()
    load.running, load.slowness = running + bool(queued), slowness
    load.pinned_tokens, load.device_tokens = holding, 100_000
    if queued:
        load.start(Prefill(queued, rates.computing(0, queued), None), rates, 0)
    return Candidate(load, prompt, Match(**match))


def best(*candidates, crowd=0):
    return pick(candidates, Rates(), 0, {}, crowd)[0]


@pytest.mark.parametrize(
    ("loser", "winner"),
    [
        pytest.param(pod(), pod(peer=3968), id="a pull beats computing"),
        pytest.param(pod(peer=3968), pod(host=3968), id="own host memory beats a peer's"),
        pytest.param(pod(host=3968), pod(device=3968), id="the device beats host memory"),
        pytest.param(pod(device=1024), pod(host=3968), id="a long prefix beats a near one"),
        pytest.param(pod(), pod(device=3968, queued=3000), id="a short wait beats computing"),
        pytest.param(pod(device=3968, queued=5000), pod(), id="computing beats a long wait"),
        pytest.param(pod(device=3968, running=9), pod(peer=3968), id="a crowd spills to a peer"),
        pytest.param(pod(prompt=0, running=2), pod(prompt=0, running=1), id="the least loaded"),
        pytest.param(pod(slowness=2), pod(queued=2000), id="a fast pod is worth a wait"),
        pytest.param(pod(running=1, holding=99_000), pod(running=2), id="room on the device"),
    ],
)
def test_the_pod_with_the_soonest_first_token_is_picked(loser, winner):
    assert best(loser, winner) is best(winner, loser) is winner


def test_a_prefix_is_not_computed_again_for_a_small_gain_while_others_wait():
    holder, idle = pod(device=3968, queued=5000), pod()
    assert best(holder, idle) is idle
    assert best(holder, idle, crowd=1) is holder


def taught(token, peer, timings=60):
    """Rates after prefills of mixed kinds, timed with noise."""
    chance, rates = random.Random(0), Rates()
    for _ in range(timings):
        pulled = chance.choice([0, 4000])
        candidate = pod(prompt=pulled + chance.choice([50, 500, 3000]), peer=pulled)
        seconds = 0.03 + (candidate.tokens - pulled) * token + pulled * peer
        rates.learn(candidate.amounts(), seconds * chance.uniform(0.8, 1.25))
    return rates


@pytest.mark.parametrize(("token", "peer"), [(1 / 350, 5e-5), (1 / 40_000, 1e-4)])
def test_rates_are_learnt_on_a_cpu_and_on_a_gpu_with_a_slow_network(token, peer):
    rates = taught(token, peer)
    assert rates.computing(0, 2000) == pytest.approx(2000 * token, rel=0.25)
    assert rates.peer == pytest.approx(peer, rel=0.5)


def test_a_slow_pull_is_remembered_only_while_pulls_are_timed():
    rates, pull = Rates(), pod(peer=3968)
    holder = pod(device=3968, running=20)
    for now in (0, REVIEW_SECONDS):
        for _ in range(3):
            rates.learn(pull.amounts(), 5)
        rates.review(now)
        assert pick([pull, holder], rates, 0, {}, 0)[0] is holder
    rates.review(2 * REVIEW_SECONDS)
    assert pick([holder, pull], rates, 0, {}, 0)[0] is pull


def test_a_crowd_spills_to_a_peer_again_after_running_requests_seemed_free():
    rates, holder, pull = Rates(), pod(device=3968, running=20), pod(peer=3968)
    for _ in range(50):
        for running in (0, 200):
            rates.learn(pod(device=3968, running=running).amounts(), 0.02)
    assert pick([pull, holder], rates, 0, {}, 0)[0] is holder
    rates.review(0)
    assert pick([holder, pull], rates, 0, {}, 0)[0] is pull


def test_one_stall_does_not_undo_the_rates():
    rates = taught(1 / 40_000, 1e-5)
    before = rates.computing(0, 3000)
    rates.learn(pod(prompt=3000).amounts(), 60)
    assert before < rates.computing(0, 3000) < 2 * before


def test_only_a_pod_that_is_clearly_slower_counts_as_slower_and_not_for_ever():
    rates, now, loads = Rates(), 0, {1: Load(), 1.15: Load(), 4: Load()}
    for _ in range(40):
        for seconds, load in loads.items():
            prefill = Prefill(1000, 1, pod(prompt=1000).amounts())
            load.start(prefill, rates, now)
            now += seconds
            load.finish(prefill, rates, now, on_time=True)
    assert loads[1.15].slowness == pytest.approx(loads[1].slowness, rel=0.2)
    assert loads[4].slowness / loads[1].slowness == pytest.approx(4, rel=0.4)
    loads[4].review(now + 61)
    assert loads[4].slowness == 1
