import subprocess
import sys

import msgspec
import pytest

from benchmarks.simulator.fitting import fit
from benchmarks.simulator.hardware import HARDWARE
from benchmarks.ttft import workloads
from benchmarks.ttft.results import Reply, Results, Run
from tests.support.routers import CHECKOUT

SLOW = msgspec.structs.replace(HARDWARE["cpu"], token=0.007, attention=4e-6)
STEP = 0.06


def quiet_run(repeat=1, slowdown=1, requests=12):
    """What a pod with known costs would answer, one request at a time."""
    replies = []
    for n, request in zip(
        range(requests), workloads.traffic("control", repeat).requests, strict=False
    ):
        tokens = len(request.turns[0].split()) + 30
        steps = -(-tokens // SLOW.step_tokens)
        first = slowdown * (0.1 + steps * (STEP - SLOW.token) + SLOW.computing(0, tokens))
        replies.append(
            Reply(
                due=60 * n,
                returning=False,
                first_token=first,
                last_token=first + 15 * STEP,
                prompt_tokens=tokens,
                answer_tokens=16,
                pod="a",
            )
        )
    return Run(
        side="keepwarm", workload="control", repeat=repeat, rate=1, seconds=1, replies=replies
    )


def against(folder, *runs):
    for run in runs:
        Results(folder).save_run(run)
    command = [sys.executable, "-m", "benchmarks.simulator", "--against", folder]
    return subprocess.run(command, cwd=CHECKOUT, check=False, capture_output=True, text=True)


def test_costs_come_only_from_requests_that_had_a_pod_to_themselves():
    run = quiet_run()
    run.replies += [msgspec.structs.replace(run.replies[0], first_token=40, last_token=50)]
    cpu = fit([run])
    assert cpu.computing(0, 1000) == pytest.approx(SLOW.computing(0, 1000), rel=0.03)
    assert cpu.step + cpu.decode == pytest.approx(STEP, rel=0.03)


def test_a_repeat_that_the_costs_do_not_explain_shows_in_the_table(tmp_path):
    output = against(tmp_path, quiet_run(), quiet_run(repeat=2, slowdown=2)).stdout
    means = [line.split("|")[3].split("/") for line in output.splitlines() if "control" in line]
    ratios = [float(real) / float(simulated) for simulated, real in means]
    assert ratios == pytest.approx([1, 2], rel=0.03)


@pytest.mark.parametrize(
    ("runs", "reason"),
    [
        ([], "no steady run"),
        ([quiet_run(requests=2)], "fewer than"),
        ([msgspec.structs.replace(quiet_run(), repeat=2)], "other requests"),
    ],
)
def test_results_that_cannot_be_replayed_are_refused_with_the_reason(tmp_path, runs, reason):
    done = against(tmp_path, *runs)
    assert done.returncode == 2
    assert reason in done.stderr
