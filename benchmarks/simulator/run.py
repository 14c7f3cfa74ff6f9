"""One simulated run, and the search for the highest rate that a router sustains."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from benchmarks.simulator.clock import Clock
from benchmarks.simulator.engine import Engine, Job
from benchmarks.simulator.hardware import Hardware
from benchmarks.simulator.routers import ByRule, Keepwarm
from benchmarks.simulator.rules import RULES
from benchmarks.simulator.traces import Arrival
from router.blocks import BlockTable

OURS = "Keepwarm"
WARM_UP = 0.2  # the share of the requests that only fill the caches
RATE_STEP = 1.02
_MOST_STEPS = 256  # from the guess
_LATE_SHARE = 0.1
_ARRIVALS_A_SLICE = 100


@dataclass(frozen=True)
class Setup:
    router: str  # OURS, or one of RULES
    pull: bool
    pods: int
    hardware: Hardware
    eviction: str = "lru"  # of the host tier


@dataclass(frozen=True)
class Outcome:
    mean: float  # of the time to first token, as are the next two
    p90: float
    p99: float
    between_tokens: float
    hit_rate: float


def _slices(setup: Setup, arrivals: Sequence[Arrival]) -> Iterator[tuple[float, list[Job]]]:
    """The time and the jobs so far, now and then and at the end."""
    clock, table, hardware = Clock(), BlockTable(), setup.hardware
    engines = [Engine(hardware, clock, table, setup.eviction) for _ in range(setup.pods)]
    if setup.pull:
        for engine in engines:
            engine.peer_bits = sum(other.holdings.host_bit for other in engines)
    router = (
        Keepwarm(engines, hardware, clock)
        if setup.router == OURS
        else ByRule(RULES[setup.router], engines, hardware)
    )
    jobs: list[Job] = []

    for arrival in sorted(arrivals, key=lambda arrival: arrival.at):
        clock.run(until=arrival.at)
        jobs.append(router.arrive(arrival))
        if len(jobs) % _ARRIVALS_A_SLICE == 0:
            yield clock.now, jobs
    clock.run(until=math.inf)
    yield clock.now, jobs


def play(setup: Setup, arrivals: Sequence[Arrival]) -> list[Job]:
    *_, (_, jobs) = _slices(setup, arrivals)
    return jobs


def simulate(setup: Setup, arrivals: Sequence[Arrival]) -> Outcome:
    jobs = play(setup, arrivals)[int(len(arrivals) * WARM_UP) :]
    waits = sorted(job.first_token_at - job.arrival.at for job in jobs)
    answered = [job for job in jobs if job.ended_at < math.inf]
    decoding = sum(job.ended_at - job.first_token_at for job in answered)
    return Outcome(
        mean=statistics.fmean(waits),
        p90=waits[math.ceil(len(waits) * 0.9) - 1],
        p99=waits[math.ceil(len(waits) * 0.99) - 1],
        between_tokens=decoding / max(1, sum(job.arrival.answer_tokens - 1 for job in answered)),
        hit_rate=sum(job.cached for job in jobs) / sum(job.arrival.tokens for job in jobs),
    )


def meets_limit(setup: Setup, arrivals: Sequence[Arrival]) -> bool:
    """Stops once too many are late, since an overloaded run is the slowest to simulate."""
    first, limit = int(len(arrivals) * WARM_UP), setup.hardware.limit_seconds
    allowed = _LATE_SHARE * (len(arrivals) - first)
    return all(
        sum([min(job.first_token_at, now) - job.arrival.at > limit for job in jobs[first:]])
        <= allowed
        for now, jobs in _slices(setup, arrivals)
    )


def highest_rate(setup: Setup, arrivals: Callable[[float], list[Arrival]], guess: float) -> float:
    """Requests a second at which 90% meet the limit, or 0 if none near the guess will do."""
    met: int | None = None
    missed: int | None = None
    steps, stride = 0, 1
    while abs(steps) < _MOST_STEPS:
        if meets_limit(setup, arrivals(guess * RATE_STEP**steps)):
            met = steps
        else:
            missed = steps
        if met is None or missed is None:
            steps += -stride if met is None else stride
            stride *= 2
        elif missed - met > 1:
            steps = (met + missed) // 2
        else:
            break
    return 0 if met is None else guess * RATE_STEP**met


def ceiling(pods: int, hardware: Hardware, arrivals: Sequence[Arrival]) -> float:
    """The rate that keeps every pod busy, were caches unlimited and loads and steps free."""
    seen: set[bytes] = set()
    work = []
    for each in arrivals:
        reusable = each.blocks[: (each.tokens - 1) // hardware.block_tokens]
        cached = sum(map(seen.__contains__, reusable)) * hardware.block_tokens
        seen.update(each.blocks)
        decode = hardware.decode + each.tokens * hardware.decode_context
        work.append(hardware.computing(cached, each.tokens) + (each.answer_tokens - 1) * decode)
    return pods / statistics.fmean(work[int(len(work) * WARM_UP) :])
