"""What stands between the arrivals and the simulated pods."""

import math
from collections.abc import Sequence

from benchmarks.simulator.clock import Clock
from benchmarks.simulator.engine import Engine, Job
from benchmarks.simulator.hardware import Hardware
from benchmarks.simulator.rules import Rule, View
from benchmarks.simulator.traces import Arrival
from router.config import MAX_HELD_REQUESTS
from router.dispatcher import Dispatcher
from router.load import Load
from router.request import Grant, Request
from router.scheduler import Candidate


class ByRule:
    def __init__(self, rule: Rule, engines: Sequence[Engine], hardware: Hardware) -> None:
        self._rule, self._engines, self._hardware = rule, engines, hardware
        self._unfinished: list[dict[Job, int]] = [{} for _ in engines]  # and the expected hit
        self._running = [0] * len(engines)
        self._running_tokens = [0] * len(engines)

    def arrive(self, arrival: Arrival) -> Job:
        runs = self._engines[0].runs(arrival)
        views = [
            View(
                arrival.tokens,
                engine.match(runs),
                sum([j.arrival.tokens - (j.position or hit) for j, hit in unfinished.items()]),
                self._running[at],
                self._running_tokens[at],
            )
            for at, (engine, unfinished) in enumerate(
                zip(self._engines, self._unfinished, strict=True)
            )
        ]
        scores = self._rule(views, self._hardware)
        pod = min(range(len(views)), key=lambda at: (scores[at], self._running_tokens[at]))

        def on_first_token() -> None:
            del self._unfinished[pod][job]

        def count(requests: int) -> None:
            self._running[pod] += requests
            self._running_tokens[pod] += requests * arrival.tokens

        job = Job(arrival, on_first_token, lambda: count(-1))
        count(1)
        self._unfinished[pod][job] = views[pod].match.tokens
        self._engines[pod].submit(job)
        return job


class Keepwarm:
    """The router's own dispatcher, which is told nothing of the hardware but its sizes."""

    def __init__(self, engines: Sequence[Engine], hardware: Hardware, clock: Clock) -> None:
        self.engines = {Load(): engine for engine in engines}
        for load in self.engines:
            load.device_tokens = hardware.device_tokens
        self.hardware, self.clock = hardware, clock
        self.dispatcher = Dispatcher(MAX_HELD_REQUESTS)
        self.dispatcher.loads = self.engines
        self._alarm = math.inf

    def arrive(self, arrival: Arrival) -> Job:
        request = _Streamed(self, arrival)
        for load in self.engines:
            load.review(self.clock.now)
        self.dispatcher.arrive(request, self.clock.now)
        self.release()
        return request.job

    def release(self) -> None:
        if self._alarm <= self.clock.now:
            self._alarm = math.inf
        if self.dispatcher.held:
            again = self.dispatcher.release(self.clock.now) + 0.001
            if again < self._alarm:
                self._alarm = again
                self.clock.at(again, self.release)


class _Streamed(Request):
    tenant = ""

    def __init__(self, router: Keepwarm, arrival: Arrival) -> None:
        self._router = router
        self.size = arrival.tokens * 4
        self.job = Job(arrival, self._on_first_token, self._on_end)

    def candidates(self) -> list[Candidate]:
        engines, arrival = self._router.engines, self.job.arrival
        runs = next(iter(engines.values())).runs(arrival)
        size = self._router.hardware.block_tokens
        return [
            Candidate(load, arrival.tokens, engine.match(runs), arrival.blocks, size)
            for load, engine in engines.items()
        ]

    def is_watched(self, candidate: Candidate) -> bool:
        return True

    def send(self, grant: Grant) -> None:
        self._grant = grant
        self._router.engines[grant.candidate.load].submit(self.job)

    def turn_away(self, retry_seconds: int) -> None:
        """It never gets a first token, and counts as infinitely late."""

    def _on_first_token(self) -> None:
        self._router.dispatcher.prefilled(self._grant, self._router.clock.now, on_time=True)
        self._router.release()

    def _on_end(self) -> None:
        self._router.dispatcher.end(self._grant, self._router.clock.now)
        self._router.release()
