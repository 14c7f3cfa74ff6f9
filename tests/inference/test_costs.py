import pytest

from inference.peers.costs import Costs


def costs_of(*, compute_ms, pull_ms, blocks=100, pulls=3, device="cpu"):
    """A pod that has measured so many milliseconds a block."""
    costs = Costs(block_tokens=64, block_bytes=9 * 2**20, device=device)
    for _ in range(8):
        costs.record_step(640, compute_ms / 100)
    for _ in range(pulls):
        costs.record_pull(blocks, blocks * pull_ms / 1000, now=0)
    return costs


def test_a_pod_that_has_measured_nothing_pulls():
    assert Costs(64, 2**20, "cpu").favours_pull(1, now=0)


@pytest.mark.parametrize(("pull_ms", "expected"), [(1, True), (3, False)])
def test_the_faster_way_is_chosen(pull_ms, expected):
    assert costs_of(compute_ms=2, pull_ms=pull_ms).favours_pull(100, now=1) is expected


def test_one_slow_pull_does_not_end_pulling():
    assert costs_of(compute_ms=2, pull_ms=50, pulls=1).favours_pull(100, now=1)


def test_slow_small_pulls_say_nothing_of_large_ones():
    costs = costs_of(compute_ms=2, pull_ms=3, blocks=4)
    assert not costs.favours_pull(4, now=1)
    assert costs.favours_pull(400, now=1)


def test_a_slow_network_is_tried_again_later():
    assert costs_of(compute_ms=2, pull_ms=3).favours_pull(100, now=3600)


def test_what_is_computed_sooner_than_any_pull_could_end_is_never_pulled():
    assert not costs_of(compute_ms=2, pull_ms=0, pulls=0).favours_pull(1, now=0)


def test_decode_steps_and_a_slow_first_step_do_not_make_computing_look_slow():
    costs = costs_of(compute_ms=2, pull_ms=3)
    costs.record_step(640, 30)
    for _ in range(100):
        costs.record_step(1, 0.01)
    assert not costs.favours_pull(100, now=1)


def test_a_pull_may_take_little_longer_than_computing():
    assert 10 < costs_of(compute_ms=100, pull_ms=1).patience_seconds(100) < 15


@pytest.mark.parametrize(("blocks", "expected"), [(32, False), (128, True)])
def test_a_fast_gpu_pulls_only_long_prompts(blocks, expected):
    costs = costs_of(compute_ms=1.9, pull_ms=0.9, blocks=blocks, device="cuda")
    assert costs.favours_pull(blocks, now=1) is expected


def test_a_fast_gpu_does_not_try_a_pull_that_no_network_could_make_pay():
    costs = costs_of(compute_ms=1.9, pull_ms=0, pulls=0, device="cuda")
    assert not costs.favours_pull(31, now=0)
    assert costs.favours_pull(127, now=0)


def test_the_overhead_of_short_steps_does_not_make_a_gpu_look_slow():
    costs = costs_of(compute_ms=1.9, pull_ms=1.2, blocks=31, device="cuda")
    for _ in range(100):
        costs.record_step(200, 0.05)
    assert not costs.favours_pull(31, now=1)
