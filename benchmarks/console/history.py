"""Gives services 30 days of made-up traffic, stored as the reconciler would have left it."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from django.db import connection, transaction

from deployments.history import counts as c
from deployments.history import store, windows
from deployments.history.store import Kind, Subject
from deployments.models import Mark, Pod, Reading, Role, Series, Service

_TENANTS = {"web": 3, "mobile": 1}  # and their share of the requests
# Prompt tokens a request, the share that is cached, and requests a minute for each pod.
_HABITS = ((6000, 0.9, 40), (2400, 0.75, 120), (12000, 0.8, 12), (900, 0.4, 200), (3200, 0.6, 24))
_INSERT = (
    f"INSERT INTO {Mark._meta.db_table} (series_id, at, step, weight, counts) "
    "VALUES (%s, %s, %s, %s, %s)"
)


@dataclass(frozen=True)
class _Shape:
    habit: int
    pods: int


# Whose figures: a kind and, for a tenant, its name. The shapes that add up to them, and how often.
_Recipe = tuple[str, str, frozenset[tuple[_Shape, int]]]


def seed_history(services: Iterable[Service]) -> None:
    """Replaces all history. Every service, pod and tenant is busy in every step, the worst case."""
    now, engines = windows.now(), list(Pod.objects.filter(role=Role.INFERENCE))
    recipes = _recipes(list(services), engines)
    starts = {start for each in windows.RANGES for start in windows.Window(each, now).starts}
    steps = tuple(pairwise([*sorted(starts), now + 1]))
    histories = {subject: _history(recipe, steps) for subject, recipe in recipes.items()}
    rows = [subject.new_series() for subject in histories]
    for row, (last, _) in zip(rows, histories.values(), strict=True):
        row.at, row.weight, row.counts = last.at, last.weight, last.counts
    with transaction.atomic(), connection.cursor() as cursor:
        Series.objects.all().delete()
        for row, (_, marks) in zip(
            Series.objects.bulk_create(rows), histories.values(), strict=True
        ):
            cursor.executemany(_INSERT, [(row.pk, *mark) for mark in marks])
        Reading.objects.all().delete()
        Reading.objects.bulk_create(map(_reading, engines))


def _recipes(services: list[Service], engines: list[Pod]) -> dict[Subject, _Recipe]:
    pods = defaultdict(list)
    for pod in engines:
        pods[pod.service_id].append(pod.name)
    shapes: defaultdict[Subject, Counter[_Shape]] = defaultdict(Counter)
    some = c.Counts(lookups=c.Lookups(missed=1))
    for number, service in enumerate(services):
        names, model = pods[service.pk] or [f"{service.name}-1"], service.spec_document["model"]
        shape = _Shape(number % len(_HABITS), len(names))
        for subject, _ in store.shares(service, model, None, dict.fromkeys(_TENANTS, some)):
            shapes[subject][shape] += 1
        for name in names:
            shapes[Subject.of(service, Kind.POD, name)][replace(shape, pods=1)] += 1
    return {
        subject: (subject.kind, _tenant(subject), frozenset(mix.items()))
        for subject, mix in shapes.items()
    }


def _tenant(subject: Subject) -> str:
    return subject.name.split()[0] if subject.kind in (Kind.TENANT, Kind.LOOKUPS) else ""


@cache
def _history(
    recipe: _Recipe, steps: tuple[tuple[int, int], ...]
) -> tuple[Series, list[tuple[int, int, int, str]]]:
    kind, tenant, mix = recipe
    pods_by_habit: Counter[int] = Counter()
    for shape, services in mix:
        pods_by_habit[shape.habit] += shape.pods * services
    series, marks = Series(kind=kind), []
    for start, end in steps:
        quarters = _TENANTS.get(tenant, 4)
        amounts = [_traffic(h, start, end, pods * quarters) for h, pods in pods_by_habit.items()]
        if mark := store.advance(series, _part(kind, sum(amounts[1:], amounts[0])), start):
            marks.append((mark.at, mark.step, mark.weight, json.dumps(mark.counts)))
    return series, marks


def _part(kind: str, whole: c.Counts) -> c.Counts:
    match kind:
        case Kind.POD:
            return c.Counts(tokens=whole.tokens, movement=whole.movement)
        case Kind.TENANT:
            return c.Counts(traffic=whole.traffic, lookups=whole.lookups)
        case Kind.LOOKUPS:
            return c.Counts(lookups=whole.lookups)
    return whole.brief if kind == Kind.MODEL else whole


def _traffic(habit: int, start: int, end: int, quarters: int) -> c.Counts:
    """Of some quarters of a pod. It is in exact proportion to them, so that parts add up."""
    length, cached_share, rate = _HABITS[habit]
    wave = 1 + 0.4 * math.sin(start * math.tau / windows.DAY) + 0.2 * math.sin(start / 97 + habit)
    requests = max(1, round(rate / 240 * (end - start) * wave))
    cached = length * (cached_share + 0.06 * math.sin(start / 211))
    computed = length - cached

    def each(*amounts: float) -> tuple[int, ...]:
        return tuple(round(requests * amount) * quarters for amount in amounts)

    tokens = c.Tokens(*each(0.6 * cached, 0.3 * cached, 0.1 * cached, computed))
    hits, misses = each(0.1, 0.35, 0.2, 0.08, 0.02), each(0, 0, 0, 0.02, 0.05, 0.1, 0.06, 0.02)
    sent, errors, refused = each(1, 0.002, 0.005)
    between = each(20, 120, 40, 8, 2)
    by_capacity = each(*[0] * 10, *[cached / 9.7] * 10, *[0] * 17, length - cached / 0.97)
    return c.Counts(
        tokens=tokens,
        traffic=c.Traffic(sent, errors, refused, tokens.total, tokens.cached),
        lookups=c.Lookups(*each(0.1, 0.04, 0.01, 0.01, 0.7, 0.14, 0.16 * length, 30)),
        movement=c.Movement(*each(0.7 * length, computed, 14_000 * cached, 14_000 * cached, 0)),
        saved_seconds=tokens.cached / 8000,
        held_seconds=requests * quarters * 0.02,
        queued_seconds=requests * quarters * 0.05,
        first_token_hit=c.FirstTokenTimes(_padded(hits, c.FirstTokenTimes), sum(hits) * 0.06),
        first_token_miss=c.FirstTokenTimes(_padded(misses, c.FirstTokenTimes), sum(misses) * 0.6),
        between_tokens=c.BetweenTokenTimes(
            _padded(between, c.BetweenTokenTimes), sum(between) / 48
        ),
        memory_lookups=c.LookupTimes(_padded(each(0.8, 0.06), c.LookupTimes), tokens.total * 1e-9),
        causes=c.Causes(*each(*(computed * part for part in (0.5, 0.28, 0.15, 0.02, 0.05)))),
        tokens_by_capacity=by_capacity,
    )


def _padded(counts: tuple[int, ...], kind: type[c.Times]) -> tuple[int, ...]:
    return counts + (0,) * (len(kind.bounds) + 1 - len(counts))


def _reading(pod: Pod) -> Reading:
    fill = {"device_held": 60_000, "device_capacity": 64_000, "host_capacity": 400_000}
    return Reading(pod=pod, report="engine", running=3, host_held=40_000 * (pod.pk % 11), **fill)
