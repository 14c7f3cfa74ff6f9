import gzip
import json
import random
import subprocess
import sys
from functools import partial

import msgspec
import pytest

from benchmarks.simulator.hardware import HARDWARE
from benchmarks.simulator.rules import RULES, View
from benchmarks.simulator.run import OURS, Setup, ceiling, highest_rate, play, simulate
from benchmarks.simulator.traces import TRACES, Arrival
from router.scheduler import Match
from tests.support.routers import CHECKOUT

H100, CPU = HARDWARE["h100"], HARDWARE["cpu"]


def arrival(at, name, tokens, hardware=H100, answer=1):
    blocks = [f"{n} {name}".encode() for n in range(tokens // hardware.block_tokens)]
    return Arrival(at, tokens, answer, blocks)


def waits(setup, arrivals):
    return [job.first_token_at - job.arrival.at for job in play(setup, arrivals)]


def random_arrivals(rate, tokens=(500, 500, 20_000), count=400):
    chance = random.Random(0)
    times = sorted(chance.uniform(0, count / rate) for _ in range(count))
    return [arrival(at, at, chance.choice(tokens), answer=20) for at in times]


def by_tier(hardware, tokens):
    """Milliseconds computed, from the device, from the host and from a peer."""
    small = msgspec.structs.replace(hardware, device_tokens=tokens)
    arrivals = [arrival(100 * n, name, tokens, hardware) for n, name in enumerate("aaba")]
    computed, device, _, host = waits(Setup("Llumnix", False, 1, small), arrivals)
    busy = [arrivals[0], arrival(100, "b", 4 * tokens, hardware), arrivals[1]]
    busy[2] = msgspec.structs.replace(busy[2], at=100.001)
    peer = waits(Setup("Llumnix", True, 2, hardware), busy)[2]
    return [seconds * 1000 for seconds in (computed, device, host, peer)]


def measured(tokens):
    manual = (CHECKOUT / "docs/performance.md").read_text()
    row = next(line for line in manual.splitlines() if line.startswith(f"| {tokens:,} |"))
    return [float(cell.split()[0].replace(",", "")) for cell in row.split("|")[2:6]]


@pytest.mark.parametrize("tokens", [2048, 8192, 32_768])
def test_the_h100_pod_is_within_a_tenth_of_the_real_one_on_each_tier(tokens):
    assert by_tier(H100, tokens) == pytest.approx(measured(tokens), rel=0.1)


@pytest.mark.parametrize(("hardware", "passes"), [(CPU, True), (H100, False)])
def test_only_a_cpu_pod_computes_the_shortest_prompt_first(hardware, passes):
    long, short = (hardware.step_tokens * steps for steps in (10, 2))
    arrivals = [arrival(0, "a", long, hardware), arrival(0.1, "b", short, hardware)]
    first, second = waits(Setup("Llumnix", False, 1, hardware), arrivals)
    assert (second < first / 2) is passes


def test_a_prefix_falls_from_the_device_to_the_host_and_then_out():
    small = msgspec.structs.replace(H100, device_tokens=10_240, host_tokens=20_480)
    arrivals = [arrival(60 * n, name, 10_241) for n, name in enumerate("aabacda")]
    cold, device, _, host, _, _, evicted = waits(Setup("Llumnix", False, 1, small), arrivals)
    assert host - device == pytest.approx(small.host + 10_240 * small.host_token)
    assert evicted == pytest.approx(cold)


@pytest.mark.parametrize(("pull", "cached"), [(False, 0), (True, 10_240)])
def test_a_peer_gives_a_prefix_only_with_peer_pull(pull, cached):
    arrivals = [arrival(0, "a", 10_241), arrival(10, "b", 100_000), arrival(10.1, "a", 10_241)]
    assert play(Setup("Llumnix", pull, 2, H100), arrivals)[2].cached == cached


def test_a_prompt_cuts_into_a_long_answer_unless_the_device_is_full():
    arrivals = [arrival(0, "a", 5120, answer=2000), arrival(1, "b", 5120)]
    assert waits(Setup("Llumnix", False, 1, H100), arrivals)[1] < 0.3
    full = msgspec.structs.replace(H100, device_tokens=8000)
    assert waits(Setup("Llumnix", False, 1, full), arrivals)[1] > 10


def view(pending=0, running=0, running_tokens=0, **match):
    return View(1000, Match(**match), pending, running, running_tokens)


@pytest.mark.parametrize(
    ("rule", "loser", "winner"),
    [
        ("Llumnix", view(device=900, pending=901), view(running=50)),
        ("llm-d", view(), view(device=800, pending=780_000)),
        ("llm-d", view(device=800, pending=830_000), view()),
        ("llm-d", view(device=700, pending=701), view()),
        ("Dynamo", view(host=1000), view(device=751)),
        ("Dynamo", view(device=900, running_tokens=901), view()),
        ("LMetric", view(device=500, running=2), view()),
    ],
)
def test_each_published_rule_prefers_what_it_should(rule, loser, winner):
    worse, better = RULES[rule]([loser, winner], H100)
    assert better < worse


def test_holding_lowers_the_mean_wait_on_busy_pods():
    arrivals = random_arrivals(rate=7.8)
    ours, theirs = (simulate(Setup(name, False, 2, H100), arrivals) for name in (OURS, "Llumnix"))
    assert ours.mean < 0.8 * theirs.mean


@pytest.mark.parametrize(
    ("hardware", "tokens", "count"), [(H100, 200, 1000), (H100, 8000, 150), (CPU, 1000, 100)]
)
def test_holding_costs_no_throughput(hardware, tokens, count):
    apart = tokens * hardware.token / 4
    arrivals = [arrival(n * apart, n, tokens, hardware) for n in range(count)]
    ours, theirs = (
        max(job.ended_at for job in play(Setup(name, False, 2, hardware), arrivals))
        for name in (OURS, "Llumnix")
    )
    assert ours < 1.05 * theirs


def test_the_highest_rate_meets_the_limit_and_a_tenth_more_does_not():
    setup, arrivals = Setup("Llumnix", False, 2, H100), partial(random_arrivals, count=200)
    rate = highest_rate(setup, arrivals, guess=1)
    met, missed = (simulate(setup, arrivals(r)).p90 for r in (rate, rate * 1.1))
    assert met <= H100.limit_seconds < missed


def test_the_ceiling_is_a_little_above_what_flooded_pods_get_through():
    arrivals = [arrival(0, n // 2, 20_001, answer=5) for n in range(100)]
    seconds = max(job.ended_at for job in play(Setup("Llumnix", False, 1, H100), arrivals))
    assert 1 < ceiling(1, H100, arrivals) / (len(arrivals) / seconds) < 1.2


@pytest.fixture
def traces(tmp_path):
    lines = [
        {"timestamp": n * 100, "input_length": 1100 + n, "output_length": 5, "hash_ids": [0, n, 1]}
        for n in range(40)
    ]
    content = "\n".join(map(json.dumps, lines)).encode()
    (tmp_path / "conversation-30min.jsonl.gz").write_bytes(gzip.compress(content))
    (tmp_path / "agent-sessions").mkdir()
    for n in range(2):
        turns = [{"t": t, "in": 1030 + n, "out": 5, "hash_ids": [*range(16)]} for t in (0, 9)]
        content = json.dumps({"requests": [*turns, {"t": 1, "requests": turns}]}).encode()
        (tmp_path / f"agent-sessions/{n}.json.gz").write_bytes(gzip.compress(content))
    return tmp_path


@pytest.mark.parametrize("name", TRACES)
def test_a_trace_is_played_at_the_rate_asked_for_and_its_halves_are_apart(traces, name):
    tune, report = (TRACES[name](traces, half).arrivals(16, 4, 512) for half in ("tune", "report"))
    assert len(report) / report[-1].at == pytest.approx(4, rel=0.1)
    assert not {each.tokens for each in tune} & {each.tokens for each in report}


def test_the_command_reports_every_router_and_says_that_it_simulates(traces):
    command = [sys.executable, "-m", "benchmarks.simulator", traces, "--pods", "1", "--rate", "2"]
    output = subprocess.run(
        command, cwd=CHECKOUT, check=True, capture_output=True, text=True
    ).stdout
    assert "simulated" in output
    assert H100.source in output
    assert all(output.count(f"| {name} |") == 4 for name in (*RULES, OURS))
