import itertools

import pytest

from benchmarks.ttft import setting, workloads
from benchmarks.ttft.targets import WITH_REUSE
from inference.config.command import BLOCK_TOKENS


def first(workload, seed=1, count=120):
    traffic = workloads.traffic(workload, seed)
    return list(traffic.warm_up), list(itertools.islice(traffic.requests, count))


def words(request):
    return " ".join(request.turns).split()


def first_block(request):
    return words(request)[: BLOCK_TOKENS["cpu"]]


@pytest.mark.parametrize("workload", workloads.WORKLOADS)
def test_a_seed_gives_the_same_requests_at_the_same_times(workload):
    assert first(workload) == first(workload)
    times = [workloads.arrivals(workload, seed, 1, 60, 1) for seed in (1, 1, 2)]
    assert times[0] == times[1] != times[2]


def test_no_run_can_use_what_another_left_in_the_caches():
    runs = [first(workload, seed) for workload in workloads.WORKLOADS for seed in range(4)]
    openings = [{request.turns[0][:200] for request in [*warm, *timed]} for warm, timed in runs]
    assert sum(map(len, openings)) == len(set().union(*openings))


@pytest.mark.parametrize("workload", workloads.WORKLOADS)
def test_a_request_is_called_returning_exactly_when_a_block_of_it_was_sent_before(workload):
    sent, timed = first(workload, count=40)
    for request in timed:
        assert request.returning == (first_block(request) in map(first_block, sent))
        sent.append(request)


@pytest.mark.parametrize(
    ("workload", "least", "most"),
    [("chat", 0.8, 0.9), ("documents", 0.65, 0.85), ("bursts", 5 / 6, 5 / 6), ("control", 0, 0)],
)
def test_each_workload_has_its_share_of_returning_requests(workload, least, most):
    _, timed = first(workload)
    assert least <= sum(request.returning for request in timed) / len(timed) <= most


@pytest.mark.parametrize("workload", WITH_REUSE)
def test_the_prefixes_that_come_back_do_not_fit_the_device_caches(workload):
    _, timed = first(workload)
    longest = {r.turns[0][:200]: len(words(r)) for r in timed if r.returning}
    device_tokens = setting.DEVICE_CACHE_BYTES // 23_040  # a token of the model's cache
    assert sum(longest.values()) > setting.PODS * device_tokens


@pytest.mark.parametrize("workload", workloads.WORKLOADS)
def test_every_request_fits_the_model_with_room_for_the_template(workload):
    _, timed = first(workload, count=500)
    assert max(len(words(r)) + r.answer_tokens for r in timed) < setting.MAX_MODEL_LEN - 256


def test_requests_arrive_at_the_rate_asked_for_and_a_burst_arrives_together():
    times = workloads.arrivals("bursts", 1, rate=0.5, seconds=120, together=6)
    assert len(times) == 60
    for start in range(0, 60, 6):
        burst = times[start : start + 6]
        assert burst == sorted(burst)
        assert burst[-1] - burst[0] <= workloads.BURST_SECONDS


def test_turns_keep_every_arrival_and_cut_no_burst():
    times = [1, 2, 19, 21, 20, 22, 65, 66]
    assert list(workloads.turns(times, 20, together=2)) == [
        (0, [1, 2, 19, 21]),
        (20, [0, 2]),
        (60, [5, 6]),
    ]
