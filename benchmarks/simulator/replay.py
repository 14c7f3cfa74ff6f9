"""Plays the steady Keepwarm runs of `bin/bench ttft` again, on simulated CPU pods."""

import hashlib
import itertools
import statistics
from collections.abc import Iterator, Sequence

import msgspec

from benchmarks.simulator.engine import Job
from benchmarks.simulator.fitting import fit
from benchmarks.simulator.hardware import Hardware
from benchmarks.simulator.run import OURS, Setup, play
from benchmarks.simulator.traces import Arrival
from benchmarks.ttft import workloads
from benchmarks.ttft.figures import figures
from benchmarks.ttft.plan import KEEPWARM
from benchmarks.ttft.results import Results, Run
from benchmarks.ttft.setting import PODS

_TOKENS_AROUND_A_TURN = 5
_PAUSE_SECONDS = 120  # for the pods to finish what came before


def _words(request: workloads.Request) -> list[str]:
    return [w for turn in request.turns for w in (*turn.split(), *"#" * _TOKENS_AROUND_A_TURN)]


def _arrival(at: float, words: list[str], tokens: int, answer: int, size: int) -> Arrival:
    names = [b""]
    for end in range(size, tokens + 1, size):
        content = names[-1] + " ".join(words[end - size : end]).encode()
        names.append(hashlib.blake2b(content, digest_size=8).digest())
    return Arrival(at, tokens, answer, names[1:])


def _arrivals(run: Run, start: float, hardware: Hardware) -> list[Arrival]:
    """The warm-up at the pace of the pods, and then the run's own requests."""
    traffic, size = workloads.traffic(run.workload, run.repeat), hardware.block_tokens
    asked = list(zip(traffic.requests, run.replies, strict=False))
    # The template's opening is whatever the engine counted beyond the turns.
    extra = [reply.prompt_tokens - len(_words(each)) for each, reply in asked if not reply.error]
    if not extra or max(extra) - min(extra) > hardware.step_tokens:
        raise ValueError(f"{run.workload}-{run.repeat} failed, or had other requests than today's")
    opening = ["#"] * statistics.median_low(extra)
    arrivals = []
    for request in traffic.warm_up:
        words = opening + _words(request)
        arrivals.append(_arrival(start, words, len(words), request.answer_tokens, size))
        start += hardware.computing(0, len(words)) / PODS
    start += _PAUSE_SECONDS
    for request, reply in asked:
        words = opening + _words(request)
        tokens = reply.prompt_tokens or len(words)
        arrivals.append(_arrival(start + reply.due, words, tokens, request.answer_tokens, size))
    return arrivals


def _as_run(real: Run, jobs: Sequence[Job]) -> Run:
    replies = [
        msgspec.structs.replace(
            reply,
            first_token=job.first_token_at - job.arrival.at,
            last_token=job.ended_at - job.arrival.at,
            cached_tokens=job.cached,
        )
        for reply, job in zip(real.replies, jobs, strict=True)
    ]
    return msgspec.structs.replace(real, replies=replies)


def replay(runs: Sequence[Run], hardware: Hardware) -> Iterator[Run]:
    """One after the other on the same pods, so that the router has learnt what the real one had."""
    parts: list[list[Arrival]] = []
    start = 0.0
    for run in runs:
        parts.append(_arrivals(run, start, hardware))
        start = max(each.at for each in parts[-1]) + _PAUSE_SECONDS
    played = play(Setup(OURS, True, PODS, hardware), [*itertools.chain(*parts)])
    jobs = {id(job.arrival): job for job in played}
    for run, part in zip(runs, parts, strict=True):
        yield _as_run(run, [jobs[id(each)] for each in part[-len(run.replies) :]])


def check_against(results: Results) -> None:
    steady = [name for name in workloads.WORKLOADS if name != workloads.RESTART]
    runs = [run for run in results.runs() if run.side == KEEPWARM and run.workload in steady]
    if not runs:
        raise ValueError("it has no steady run of Keepwarm")
    runs.sort(key=lambda run: (run.repeat, steady.index(run.workload)))
    repeats = [list(group) for _, group in itertools.groupby(runs, lambda run: run.repeat)]
    cpu = fit(repeats[0])
    print(
        f"Costs in ms, fitted to the requests of repeat {runs[0].repeat} that had a pod to "
        f"themselves: {cpu.request * 1e3:.0f} a request, {cpu.step * 1e3:.0f} a step, "
        f"{cpu.token * 1e3:.2f} a token, and for every 1,000 tokens before it "
        f"{cpu.attention * 1e6:.2f} in a prompt or {cpu.decode_context * 1e6:.1f} in an answer."
    )
    print("Each cell is simulated / real.\n")
    print("| Workload | Repeat | Mean to the first token, s | p90 | Between tokens | Cached |")
    print("|---" * 6 + "|")
    for repeat in repeats:
        for real, simulated in zip(repeat, replay(repeat, cpu), strict=True):
            ours, theirs = figures(simulated), figures(real)
            print(
                f"| {real.workload} | {real.repeat} | {ours.mean:.2f} / {theirs.mean:.2f} "
                f"| {ours.p90:.2f} / {theirs.p90:.2f} "
                f"| {ours.between_tokens:.2f} / {theirs.between_tokens:.2f} "
                f"| {ours.cached_share:.0%} / {theirs.cached_share:.0%} |"
            )
