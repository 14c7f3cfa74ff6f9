"""One simulated run, and the search for the highest rate that a router sustains."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from benchmarks.simulator.clock import Clock
from benchmarks.simulator.engine import Engine, Job
from benchmarks.simulator.eviction import Eviction, Lru
from benchmarks.simulator.hardware import Hardware
from benchmarks.simulator.routers import ByRule, Keepwarm
from benchmarks.simulator.rules import RULES
from benchmarks.simulator.traces import Arrival
from inference.index import Tier
from router.blocks import BlockTable

OURS = "Keepwarm"
WARM_UP = 0.2  # the share of the requests that only fill the caches
RATE_PRECISION = 1.03
_DOUBLINGS = 8


def lru(tier: Tier, capacity: int) -> Eviction:
    return Lru(capacity)


@dataclass(frozen=True)
class Setup:
    router: str  # OURS, or one of RULES
    pull: bool
    pods: int
    hardware: Hardware
    eviction: Callable[[Tier, int], Eviction] = lru


@dataclass(frozen=True)
class Outcome:
    mean: float  # of the time to first token, as are the next two
    p90: float
    p99: float
    between_tokens: float
    hit_rate: float


def play(setup: Setup, arrivals: Sequence[Arrival]) -> list[Job]:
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

    def arrive(arrival: Arrival) -> None:
        jobs.append(router.arrive(arrival))

    for arrival in arrivals:
        clock.at(arrival.at, partial(arrive, arrival))
    clock.run()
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


def highest_rate(setup: Setup, arrivals: Callable[[float], list[Arrival]], guess: float) -> float:
    """Requests a second at which 90% meet the limit, or 0 if none near the guess will do."""
    low, high, rate = 0.0, math.inf, guess
    while high > low * RATE_PRECISION and abs(math.log2(rate / guess)) < _DOUBLINGS:
        if simulate(setup, arrivals(rate)).p90 <= setup.hardware.limit_seconds:
            low = rate
        else:
            high = rate
        rate = low * 1.5 if high == math.inf else math.sqrt(low * high) or high / 1.5
    return low
