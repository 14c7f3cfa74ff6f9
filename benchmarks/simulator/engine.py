"""A simulated pod. As in vLLM, each step decodes what runs and gives the rest of its tokens to
prompts. A request is let in only while the device has room for it.
"""

import heapq
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks.simulator.clock import Clock
from benchmarks.simulator.eviction import POLICIES, Eviction, Lru
from benchmarks.simulator.hardware import Hardware
from benchmarks.simulator.traces import Arrival
from inference.index import TIERS, Tier
from router.blocks import BlockTable, Runs
from router.scheduler import Match


@dataclass(eq=False, slots=True)
class Job:
    arrival: Arrival
    on_first_token: Callable[[], None]
    on_end: Callable[[], None]
    position: int = 0  # tokens cached or computed so far
    cached: int = 0
    loaded: bool = False
    first_token_at: float = math.inf
    ended_at: float = math.inf


class Engine:
    def __init__(
        self,
        hardware: Hardware,
        clock: Clock,
        table: BlockTable,
        eviction: str,
    ) -> None:
        self.holdings = table.enrol()
        self.peer_bits = 0
        self._hardware, self._clock, self._table = hardware, clock, table
        self._host_blocks = hardware.host_tokens // hardware.block_tokens
        self._tiers: dict[Tier, Eviction] = {
            "device": Lru(hardware.device_tokens // hardware.block_tokens),
            "host": POLICIES[eviction](self._host_blocks, hardware.block_tokens),
        }
        self._waiting: deque[Job] = deque()
        self._prefilling: list[Job] = []
        self._decoding: list[tuple[int, int, Job]] = []  # a heap, by the step that ends each
        self._context = 0  # tokens of the requests that decode
        self._pinned: dict[bytes, int] = {}  # blocks in use, and by how many requests
        self._steps = 0
        self._serial = 0
        self._run: _Run | None = None

    def runs(self, arrival: Arrival) -> Runs:
        reusable = (arrival.tokens - 1) // self._hardware.block_tokens
        return self._table.runs(arrival.blocks[:reusable])

    def match(self, runs: Runs) -> Match:
        size = self._hardware.block_tokens
        return self.holdings.match(runs, self.peer_bits, self._host_blocks, size)

    def submit(self, job: Job) -> None:
        seconds = self._hardware.request + job.arrival.tokens * self._hardware.request_token
        self._clock.at(self._clock.now + seconds, partial(self._enqueue, job))

    def _enqueue(self, job: Job) -> None:
        if job.loaded:
            self._store(job, job.position)
            self._waiting.appendleft(job)
        else:
            self._waiting.append(job)
        run, now = self._run, self._clock.now
        if run is None:
            self._begin()
        elif (steps := int((now - run.began) / run.step_seconds) + 1) < run.steps:
            self._schedule(_Run(run.began, run.step_seconds, steps, []))

    def _admit(self) -> Job | None:
        hardware = self._hardware
        while self._waiting:
            job = self._waiting[0]
            if not job.loaded:
                blocks, pinned = job.arrival.blocks, self._pinned
                needed = len(pinned) + len(blocks) - sum(map(pinned.__contains__, blocks))
                if pinned and needed * hardware.block_tokens > hardware.device_tokens:
                    return None
                for block in blocks:
                    pinned[block] = pinned.get(block, 0) + 1
            self._waiting.popleft()
            if job.loaded:
                return job
            match = self.match(self.runs(job.arrival))
            job.position = job.cached = match.tokens
            if not (match.host or match.peer):
                return job
            # Loads run beside the steps.
            seconds = hardware.host + (match.host + match.peer) * hardware.host_token
            if match.peer:
                seconds += hardware.peer + match.peer * hardware.peer_token
            job.loaded = True
            self._clock.at(self._clock.now + seconds, partial(self._enqueue, job))
        return None

    def _begin(self) -> None:
        hardware, decoding = self._hardware, self._decoding
        seconds = hardware.step + len(decoding) * hardware.decode
        seconds += self._context * hardware.decode_context
        if chunks := self._chunks() if self._waiting or self._prefilling else []:
            seconds += sum([hardware.computing(j.position, j.position + n) for j, n in chunks])
            self._schedule(
                _Run(self._clock.now, max(seconds, hardware.shortest_prefill_step), 1, chunks)
            )
        elif decoding:
            steps = 1 if self._prefilling else decoding[0][0] - self._steps
            self._schedule(_Run(self._clock.now, seconds, steps, []))
        else:
            self._run = None

    def _chunks(self) -> list[tuple[Job, int]]:
        room, shortest_first = self._hardware.step_tokens, self._hardware.shortest_first
        if shortest_first:
            self._prefilling += iter(self._admit, None)
            self._prefilling.sort(key=lambda job: job.arrival.tokens - job.position)
        chunks: list[tuple[Job, int]] = []
        answers_turn = self._decoding and self._run and self._run.prompt_tokens >= room
        while room > 0:
            if len(chunks) == len(self._prefilling):
                if not (admitted := self._admit()):
                    break
                self._prefilling.append(admitted)
            job = self._prefilling[len(chunks)]
            left = job.arrival.tokens - job.position
            begun = job.position > job.cached
            if shortest_first and left > room and (chunks or (begun and answers_turn)):
                break
            if shortest_first and not chunks and not begun:
                room *= 2  # a prompt's first step
            tokens = min(room, left)
            room -= tokens
            chunks.append((job, tokens))
            # vLLM lists a block as it schedules it, so the next request in the step can use it.
            self._store(job, job.position + tokens)
        return chunks

    def _schedule(self, run: _Run) -> None:
        self._run = run
        self._clock.at(run.began + run.steps * run.step_seconds, partial(self._finish, run))

    def _finish(self, run: _Run) -> None:
        if run is not self._run:
            return  # it was cut short
        self._steps += run.steps
        for job, tokens in run.chunks:
            job.position += tokens
            if job.position == job.arrival.tokens:
                self._prefilling.remove(job)
                self._context += job.position
                self._serial += 1
                last_step = self._steps + job.arrival.answer_tokens - 1
                heapq.heappush(self._decoding, (last_step, self._serial, job))
                job.first_token_at = self._clock.now
                job.on_first_token()
        while self._decoding and self._decoding[0][0] <= self._steps:
            self._end(heapq.heappop(self._decoding)[2])
        self._begin()

    def _end(self, job: Job) -> None:
        self._context -= job.position
        pinned = self._pinned
        for block in job.arrival.blocks:
            if (users := pinned.pop(block)) > 1:
                pinned[block] = users - 1
        self._store(job, job.position)
        self._tiers["host"].end(job.arrival.blocks)
        job.ended_at = self._clock.now
        job.on_end()

    def _store(self, job: Job, tokens: int) -> None:
        blocks = job.arrival.blocks[: tokens // self._hardware.block_tokens]
        for tier in TIERS:
            added, evicted = self._tiers[tier].use(blocks)
            self._table.add(self.holdings, tier, added)
            self._table.remove(self.holdings, tier, evicted)


@dataclass(frozen=True, slots=True)
class _Run:
    """Steps that are all alike, taken in one go."""

    began: float
    step_seconds: float
    steps: int
    chunks: list[tuple[Job, int]]

    @property
    def prompt_tokens(self) -> int:
        return sum([tokens for _, tokens in self.chunks])
