"""The figures of one run. Failed requests are counted, and are in no other figure."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.ttft.results import Reply, Run
from inference.config.command import BLOCK_TOKENS


@dataclass(frozen=True)
class Figures:
    """A figure that no request contributes to is NaN, which meets no target."""

    requests: int
    failed: int
    returning_mean: float  # seconds to the first token, as are the next three
    returning_median: float
    mean: float
    p90: float
    between_tokens: float
    throughput: float  # answer tokens a second
    cached_share: float  # of prompt tokens


def figures(run: Run) -> Figures:
    answered = [reply for reply in run.replies if not reply.error]
    waits = [reply.first_token for reply in answered]
    returning = [reply.first_token for reply in answered if reply.returning]
    tokens = sum(reply.answer_tokens for reply in answered)
    return Figures(
        requests=len(run.replies),
        failed=len(run.replies) - len(answered),
        returning_mean=ratio(sum(returning), len(returning)),
        returning_median=median(returning),
        mean=ratio(sum(waits), len(waits)),
        p90=sorted(waits)[math.ceil(0.9 * len(waits)) - 1] if waits else math.nan,
        between_tokens=ratio(
            sum(reply.last_token - reply.first_token for reply in answered), tokens - len(answered)
        ),
        throughput=ratio(tokens, max((r.due + r.last_token for r in answered), default=0)),
        cached_share=ratio(
            sum(reply.cached_tokens for reply in answered),
            sum(reply.prompt_tokens for reply in answered),
        ),
    )


def was_foreseen(reply: Reply) -> bool:
    """Whether the router's count of cached tokens was within a block of the engine's."""
    expected = reply.expected_cached_tokens
    return expected is not None and abs(expected - reply.cached_tokens) <= BLOCK_TOKENS["cpu"]


def ratio(above: float, below: float) -> float:
    return above / below if below else math.nan


def median(values: Sequence[float]) -> float:
    return statistics.median(values) if values and not any(map(math.isnan, values)) else math.nan
