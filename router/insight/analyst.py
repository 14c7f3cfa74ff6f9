"""Studies prompts after they have left for a pod, in short steps and within a budget."""

import asyncio
import itertools
import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import cast

import msgspec

from router.insight.capacity import CapacityCurve, Sample
from router.insight.causes import Misses, Text, is_worth_reading
from router.insight.config import Causes
from router.insight.fingerprints import as_hashes
from router.prompts.predictor import Prompts
from router.scheduler import Candidate

logger = logging.getLogger(__name__)

ROUND_SECONDS = 0.1
_STEP_SECONDS = 0.001
_ENTRIES_A_STEP = 4096
_MOST_UNSHARED = 1024

# Work is priced in rough microseconds and not timed, so a busy machine gives the same figures.
# Blocks and text each get this much a second, and can save up no more.
BUDGET = 15_000
_A_PROMPT, _A_BLOCK, _A_MARK = 40, 0.04, 0.15
_A_TEXT, _A_TOKEN = 80, 0.15


class _Sighting(msgspec.Struct, frozen=True):
    blocks: Sequence[bytes]
    block_size: int
    reusable: int  # in blocks, as are the next two
    cached: int
    best: int  # in any pod
    text: Text | None


class Analyst:
    def __init__(self, held_blocks: Callable[[], int]) -> None:
        # One log, since a prompt must be judged by the evictions that came before it.
        self._log: list[bytes | _Sighting | Sample] = []
        self.unshared: deque[Sample] = deque(maxlen=_MOST_UNSHARED)
        self._curve, self._misses = CapacityCurve(held_blocks), Misses()
        self._reusable_tokens = self._missed_tokens = self._last_block_tokens = 0
        self._block_credit = self._text_credit = float(BUDGET)
        self._work = self._keep_working()
        self._has_news = asyncio.Event()

    def see(
        self, chosen: Candidate, tokens: int, offers: Sequence[Candidate], prompts: Prompts
    ) -> None:
        """`tokens` are those of the prompt that the router knows."""
        blocks, size, cached = chosen.blocks, chosen.block_size, chosen.match.tokens
        reusable = min(len(blocks), (chosen.tokens - 1) // size)
        self._reusable_tokens += reusable * size
        self._missed_tokens += reusable * size - cached
        self._last_block_tokens += tokens - reusable * size
        if not reusable or self._block_credit <= 0:
            return
        self._charge(reusable, reusable * self._curve.followed_share)
        best, text = cached // size, None
        if best < reusable:
            best = min(reusable, max([offer.match.tokens for offer in offers]) // size)
            for predictor, prompt in prompts.items():
                if predictor and prompt.blocks is blocks and prompt.text:
                    text = Text(prompt.text, prompt.tokens, prompt.salt, predictor.encode)
        self._log.append(_Sighting(blocks, size, reusable, cached // size, best, text))

    def lose(self, block: bytes) -> None:
        """No pod holds it any more."""
        self._log.append(block)
        self._has_news.set()

    def hear(self, sample: Sample) -> None:
        if self._block_credit > 0:
            self._charge(0, len(sample.marks) / 8)
            self._log.append(sample)

    async def run(self) -> None:
        before = time.monotonic()
        while True:
            if not self._log and min(self._block_credit, self._text_credit) >= BUDGET:
                self._has_news.clear()
                await self._has_news.wait()
                before = time.monotonic()
            await asyncio.sleep(ROUND_SECONDS)
            now = time.monotonic()
            earned, before = (now - before) * BUDGET, now
            self._block_credit = min(BUDGET, self._block_credit + earned)
            self._text_credit = min(BUDGET, self._text_credit + earned)
            await self.catch_up()

    async def catch_up(self) -> None:
        """Until the caller next waits, the figures then cover every prompt that was seen."""
        while self._step():  # noqa: ASYNC110 (it works, and does not poll)
            await asyncio.sleep(0)
        self._curve.tally.settle(self._reusable_tokens)
        self._misses.settle(self._missed_tokens)

    def causes(self) -> Causes:
        return self._misses.causes(self._last_block_tokens)

    def tokens_by_capacity(self) -> tuple[int, ...]:
        *held, never = self._curve.tally.counts
        return *held, never + self._last_block_tokens

    def _charge(self, blocks: int, marks: float) -> None:
        self._block_credit -= _A_PROMPT + blocks * _A_BLOCK + marks * _A_MARK
        self._has_news.set()

    def _step(self) -> bool:
        """Says whether there is more to do."""
        until = time.perf_counter() + _STEP_SECONDS
        while (has_more := next(self._work)) and time.perf_counter() < until:
            pass
        return has_more

    def _keep_working(self) -> Iterator[bool]:
        while True:
            while self._log:
                try:
                    yield from (True for _ in self._study_some())
                except Exception:
                    logger.exception("Cannot study some prompts, so their misses are estimated.")
            yield False

    def _study_some(self) -> Iterator[None]:
        entries = self._log[:_ENTRIES_A_STEP]
        del self._log[:_ENTRIES_A_STEP]
        for kind, run in itertools.groupby(entries, type):
            if kind is bytes:
                self._misses.lose(as_hashes(cast(list[bytes], list(run))))
                yield
                continue
            for entry in run:
                if isinstance(entry, Sample):
                    self._curve.hear(entry)
                    yield from self._curve.make_room(entry.block_size)
                else:
                    yield from self._study(cast(_Sighting, entry))
                yield

    def _study(self, seen: _Sighting) -> Iterator[None]:
        blocks, size = as_hashes(seen.blocks)[: seen.reusable], seen.block_size
        sample = self._curve.use(blocks, size, seen.best)
        yield from self._curve.make_room(size)
        if sample.marks:
            self.unshared.append(sample)
        if seen.cached == seen.reusable:
            return
        start = self._misses.study_blocks(blocks, size, seen.cached, seen.best) * size
        end = seen.reusable * size
        if self._text_credit <= 0:
            return
        if seen.text and is_worth_reading(end - start, size):
            self._text_credit -= _A_TEXT + (end - start) * _A_TOKEN
            yield from self._misses.study_text(seen.text, start, end, size)
        else:
            self._misses.pass_text(end - start)
