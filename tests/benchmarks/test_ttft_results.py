import pytest

from benchmarks.ttft import plan
from benchmarks.ttft.chart import chart
from benchmarks.ttft.figures import figures
from benchmarks.ttft.plan import KEEPWARM, OPPONENT, Round
from benchmarks.ttft.report import report
from benchmarks.ttft.results import Capacity, Reply, Results, Run
from benchmarks.ttft.targets import targets
from benchmarks.ttft.workloads import WORKLOADS


def reply(first_token, returning=True, due=0, gap=0.1, **more):
    last_token = first_token + 10 * gap
    return Reply(
        due=due,
        returning=returning,
        first_token=first_token,
        last_token=last_token,
        answer_tokens=11,
        **more,
    )


def run(side, workload, *replies, repeat=1):
    return Run(side=side, workload=workload, repeat=repeat, rate=1, seconds=9, replies=[*replies])


def verdict(runs, measure):
    (target,) = (target for target in targets(runs) if measure in target.measure)
    return target.found, target.verdict


def test_figures_count_a_failed_request_and_leave_it_out_of_the_times():
    replies = [reply(seconds, returning=seconds <= 4) for seconds in range(1, 11)]
    found = figures(run(KEEPWARM, "chat", *replies, Reply(due=0, returning=True, error="429")))
    assert (found.requests, found.failed) == (11, 1)
    assert (found.returning_mean, found.mean, found.p90) == (2.5, 5.5, 9)
    assert found.between_tokens == pytest.approx(0.1)
    assert found.throughput == pytest.approx(110 / 11)


@pytest.mark.parametrize(
    ("restart", "overall", "alone"),
    [(8, ("2.38x", "met"), ("8.00x", "met")), (2, ("1.68x", "missed"), ("2.00x", "missed"))],
)
def test_the_headline_is_the_geometric_mean_of_the_four_gains(restart, overall, alone):
    gains = {"chat": 1, "documents": 2, "bursts": 2, "restart": restart}
    runs = [run(OPPONENT, workload, reply(gain)) for workload, gain in gains.items()]
    runs += [run(KEEPWARM, workload, reply(1)) for workload in gains]
    assert verdict(runs, "geometric mean") == overall
    assert verdict(runs, "returning requests, restart") == alone
    assert verdict(runs[:-1], "geometric mean") == ("1.59x without restart", "not run")


def test_sides_are_compared_by_the_medians_of_the_repeats_that_both_have():
    runs = [run(OPPONENT, "chat", reply(s), repeat=n) for n, s in enumerate([2, 3, 40, 50])]
    runs += [run(KEEPWARM, "chat", reply(s), repeat=n) for n, s in enumerate([9, 1.5, 1])]
    assert verdict(runs, "all requests, chat") == ("-50.0%", "met")
    assert "1.50 (1.00-9.00)" in report(runs)
    assert ">1.50<" in chart(runs)


def test_a_side_cannot_meet_a_target_by_failing_requests():
    refused = Reply(due=0, returning=True, error="429")
    runs = [run(OPPONENT, "chat", reply(4)), run(KEEPWARM, "chat", reply(1), refused)]
    assert verdict(runs, "all requests, chat") == ("-75.0%, with 1 failed", "missed")


def test_slower_tokens_and_lower_throughput_are_both_worse():
    runs = [run(OPPONENT, "control", reply(1)), run(KEEPWARM, "control", reply(1.05, gap=0.15))]
    assert verdict(runs, "p90 TTFT, control") == ("+5.0%", "met")
    assert verdict(runs, "between tokens, control") == ("+50.0%", "missed")
    assert verdict(runs, "Throughput, control") == ("-21.6%", "missed")


def test_an_expectation_that_is_absent_or_over_a_block_out_is_wrong():
    replies = [reply(1, cached_tokens=256, expected_cached_tokens=n) for n in (224, 256, 192, None)]
    runs = [run(side, w, *replies) for side in (KEEPWARM, OPPONENT) for w in ("chat", "documents")]
    assert verdict(runs, "Expected cached") == ("50.0% (4 of 8)", "missed")


def test_the_compared_sides_share_each_round_and_round_robin_has_one_alone(tmp_path):
    results, sides = Results(tmp_path), [KEEPWARM, "round_robin", OPPONENT]
    rounds = plan.rounds(results, plan.FULL, sides, WORKLOADS)
    assert [each.sides for each in rounds] == [[OPPONENT, KEEPWARM]] * 3 + [["round_robin"]]
    assert plan.unpaced(results, rounds) == ["chat", "documents", "bursts", "control"]


def test_the_restart_takes_its_rate_from_the_documents(tmp_path):
    assert plan.unpaced(Results(tmp_path), [Round([KEEPWARM], 1, ["restart"])]) == ["documents"]


def test_a_second_start_repeats_for_both_sides_only_what_one_lacks(tmp_path):
    results, workloads = Results(tmp_path), ["chat", "bursts"]
    done = [run(OPPONENT, "bursts", reply(1)), run(OPPONENT, "chat"), run(KEEPWARM, "chat")]
    for workload in workloads:
        results.save_capacity(workload, Capacity(30, 30))
    for each in done:
        results.save_run(each)
    (tmp_path / KEEPWARM / "bursts-1.partial").write_text("{")

    again = Results(tmp_path)
    due = plan.rounds(again, plan.QUICK, [KEEPWARM, OPPONENT], workloads)
    assert due == [Round([OPPONENT, KEEPWARM], 1, ["bursts"])]
    assert not plan.unpaced(again, due)
    assert len(again.runs()) == len(done)
    assert all(each in again.runs() for each in done)
