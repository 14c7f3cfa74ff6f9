"""A CPU pod's costs, from the requests of real runs that had their pod to themselves."""

import math
from collections.abc import Sequence

import msgspec

from benchmarks.simulator.hardware import HARDWARE, Hardware
from benchmarks.ttft.results import Reply, Run

_FEWEST_REQUESTS = 5
_SWEEPS = 3000

Row = tuple[Sequence[float], float]  # amounts, and the seconds that they took


def fit(runs: Sequence[Run]) -> Hardware:
    """Replies do not say which tier they were served from, so loads keep their usual costs."""
    prefills = [r for run in runs for r in run.replies if _alone(run, r, 0, r.first_token)]
    decodes = [
        reply
        for run in runs
        for reply in run.replies
        if reply.answer_tokens > 1 and _alone(run, reply, reply.first_token, reply.last_token)
    ]
    if min(len(prefills), len(decodes)) < _FEWEST_REQUESTS:
        raise ValueError(f"fewer than {_FEWEST_REQUESTS} requests had a pod to themselves")
    one_token_step, decode_context = _least_squares(
        [
            ((1, r.prompt_tokens), (r.last_token - r.first_token) / (r.answer_tokens - 1))
            for r in decodes
        ]
    )
    usual = HARDWARE["cpu"]
    rows: list[Row] = []
    for reply in prefills:
        new = reply.prompt_tokens - reply.cached_tokens
        steps = math.ceil(new / usual.step_tokens)
        # A step's first token is paid for with the step.
        amounts = 1, new - steps, new * (reply.prompt_tokens - new / 2)
        rows.append((amounts, max(reply.first_token - steps * one_token_step, one_token_step)))
    request, token, attention = _least_squares(rows)
    return msgspec.structs.replace(
        usual,
        request=request,
        step=max(0, one_token_step - token),
        token=token,
        attention=attention,
        decode=token,
        decode_context=decode_context,
    )


def _alone(run: Run, reply: Reply, start: float, end: float) -> bool:
    return not reply.error and not any(
        other.due < reply.due + end and other.due + other.last_token > reply.due + start
        for other in run.replies
        if other is not reply and other.pod == reply.pod
    )


def _least_squares(rows: Sequence[Row]) -> list[float]:
    """Costs, none below zero, with the least relative error. They are improved in turn."""
    columns = list(zip(*([a / seconds for a in amounts] for amounts, seconds in rows), strict=True))
    products = [
        [sum(map(float.__mul__, one, other, strict=True)) for other in columns] for one in columns
    ]
    sums = list(map(sum, columns))
    costs = [0.0] * len(columns)
    for _ in range(_SWEEPS):
        for at, row in enumerate(products):
            error = sums[at] - sum(map(float.__mul__, row, costs, strict=True))
            costs[at] = max(0.0, costs[at] + error / row[at])
    return costs
