"""Why a service computed what it did, and what another capacity would change."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy

from deployments.history.counts import Counts
from deployments.history.store import Subject
from deployments.history.timeline import timeline
from deployments.history.windows import Window
from deployments.models import Service
from deployments.units import show_size, write_size
from router.insight.config import CAPACITY_BOUNDS

_NEGLIGIBLE = 0.01  # of the hit rate
_TIMES_THE_PRESENT = (0.25, 0.5, 1, 2, 4, 8)
_EXPLANATIONS = {
    "evicted": (
        "Evicted",
        "They had been cached, but were dropped to make room or went with a pod that stopped.",
        "Raise the context cache's capacity or add a pod, and send requests that share a prefix "
        "close together. For chats, try the “conversation” eviction policy.",
    ),
    "changed_early": (
        "Prefix changed early",
        "This text was sent before, but behind a different beginning.",
        "Put stable content first and keep it unchanged: no time, id or user name at the top of "
        "the system prompt, and tools always in one order.",
    ),
    "never_seen": (
        "Never seen",
        "New text, which no cache could have held.",
        "Nothing to fix, unless the same text comes from different tenants or with different "
        "values of cache_salt, which never share.",
    ),
    "elsewhere": (
        "Out of reach",
        "Another pod had them and computing was expected to be sooner, or an earlier request was "
        "still computing them, or Redis was down.",
        "Let the first request with a new prefix begin its answer before the others are sent. If "
        "the pods are all busy, add one.",
    ),
    "last_block": (
        "End of the prompt",
        "What follows a prompt's last whole block is always computed.",
        "Nothing to fix. If whole requests repeat, the result cache can answer them.",
    ),
}
_LOST_WITH_PODS = (
    "Nothing was dropped for lack of room in this time, so they went earlier, or with a pod that "
    "was restarted or removed."
)


@dataclass(frozen=True)
class Cause:
    name: str
    title: str
    meaning: str
    advice: str
    tokens: int
    share: float


@dataclass(frozen=True)
class Capacity:
    bytes: int  # a pod, as context_cache.capacity states it
    hit_rate: float


@dataclass(frozen=True)
class Curve:
    points: list[Capacity]
    present: Capacity
    choices: list[Capacity]  # round multiples of the present one
    enough: Capacity  # the least that comes within a point of the best
    advice: str


@dataclass(frozen=True)
class Misses:
    window: Window
    total: Counts
    causes: list[Cause]  # the largest first
    curve: Curve | None

    @property
    def explained_tokens(self) -> int:
        return sum(cause.tokens for cause in self.causes)


def misses(service: Service, window: Window) -> Misses:
    total = timeline(Subject.of(service), window).total
    has_curve = service.has_context_cache and any(total.tokens_by_capacity)
    curve = _curve(service, total.tokens_by_capacity) if has_curve else None
    return Misses(window, total, _causes(total), curve)


def _causes(total: Counts) -> list[Cause]:
    tokens = {name: getattr(total.causes, name) for name in _EXPLANATIONS}
    whole = sum(tokens.values()) or 1
    causes = [Cause(name, *_EXPLANATIONS[name], n, n / whole) for name, n in tokens.items()]
    if tokens["evicted"] and not (total.movement.host_evicted or total.movement.device_evicted):
        causes = [replace(c, advice=_LOST_WITH_PODS) if c.name == "evicted" else c for c in causes]
    return sorted(causes, key=lambda cause: -cause.tokens)


def _curve(service: Service, tokens_by_capacity: tuple[int, ...]) -> Curve:
    sizing, pods = service.sizing, service.spec.replicas
    rates = [held / sum(tokens_by_capacity) for held in accumulate(tokens_by_capacity[:-1])]

    def at(size: float) -> Capacity:
        # The host tier holds what the device tier does, so the two do not add up.
        tokens = pods * max(size / sizing.token_bytes, sizing.device_tokens, 1)
        rate = numpy.interp(math.log(tokens), numpy.log(CAPACITY_BOUNDS), rates)
        return Capacity(int(size), float(rate))

    present = at(sizing.context_cache)
    known = [at(sizing.size_for(-(-bound // pods))) for bound in CAPACITY_BOUNDS]
    enough = next(each for each in known if each.hit_rate >= rates[-1] - _NEGLIGIBLE)
    choices = [at(present.bytes * times) for times in _TIMES_THE_PRESENT]
    least, most = choices[0].bytes / 2, max(choices[-1].bytes, 2 * enough.bytes)
    shown = {each.bytes: each for each in (*known, *choices) if least <= each.bytes <= most}
    points = [shown[size] for size in sorted(shown)]
    return Curve(points, present, choices, enough, _advice(present, enough))


def _advice(present: Capacity, enough: Capacity) -> str:
    if max(present.hit_rate, enough.hit_rate) < _NEGLIGIBLE:
        return "Hardly any prefix came again in this time, so no capacity would have helped."
    setting = f"context_cache.capacity: {write_size(enough.bytes)}"
    if enough.hit_rate - present.hit_rate > _NEGLIGIBLE:
        return (
            f"With {show_size(enough.bytes)} a pod ({setting}), the hit rate would rise from "
            f"{present.hit_rate:.0%} to {enough.hit_rate:.0%}. More than that would add little."
        )
    if enough.bytes <= present.bytes / 2:
        return (
            f"More capacity would add little, and {show_size(enough.bytes)} a pod would have done."
        )
    return "The capacity suits this traffic: more would add little."
