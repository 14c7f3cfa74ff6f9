"""Adds to the running totals, and keeps their history small.

The first time that a series rises in a step, its old totals become a mark. Nothing is ever summed
again: history is rolled up by dropping the marks that only short ranges need.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import batched
from operator import or_

from django.db import transaction
from django.db.models import Count, Q

from deployments.history import windows
from deployments.history.counts import NOTHING, Counts
from deployments.history.windows import DAY, RANGES
from deployments.models import Mark, Series, Service
from router.insight.config import MOST_TENANTS

Kind = Series.Kind

MOST_NAMED = 2 * MOST_TENANTS  # in one service, of each kind; more than a router tells apart
_NAMED_WHILE_IDLE = 31 * DAY
_LONGEST_NAME = 500  # PostgreSQL's indexes take no long text
_BATCH = 200


@dataclass(frozen=True)
class Subject:
    """Whose figures. With neither a workspace nor a service, everyone's."""

    workspace_id: int | None = None
    service_id: int | None = None
    kind: str = Kind.WHOLE
    name: str = ""

    @classmethod
    def of(cls, service: Service, kind: str = Kind.WHOLE, name: str = "") -> Subject:
        return cls(service.workspace_id, service.pk, kind, name)

    @property
    def key(self) -> str:
        place = f"{self.workspace_id or ''}/{self.service_id or ''}"
        return f"{place}/{self.kind}/{self.name[:_LONGEST_NAME]}"

    def new_series(self) -> Series:
        return Series(key=self.key, **vars(self))


EVERYTHING = Subject()


def shares(
    service: Service, model: str, pod: str | None, risen: Mapping[str, Counts]
) -> Iterator[tuple[Subject, Counts]]:
    """The series that one process's counts go to. `risen` is by tenant, with "" for none."""
    whole = sum(risen.values(), NOTHING)
    for place in Subject.of(service), Subject(service.workspace_id), EVERYTHING:
        yield place, whole
        yield replace(place, kind=Kind.MODEL, name=model), whole.brief
    if pod:
        yield Subject.of(service, Kind.POD, pod), whole.brief
    for tenant, counts in risen.items():
        if tenant:
            lookups = Counts(lookups=counts.lookups)
            yield Subject.of(service, Kind.TENANT, tenant), counts
            yield Subject.of(service, Kind.LOOKUPS, f"{tenant} {model}"), lookups


def lock() -> None:
    """Until the transaction ends. Every addition changes this row anyway."""
    Series.objects.select_for_update().get_or_create(key=EVERYTHING.key, defaults=vars(EVERYTHING))


def add(amounts: Sequence[tuple[Subject, Counts]]) -> None:
    """Call it under `lock`."""
    sums: dict[str, tuple[Subject, Counts]] = {}
    for subject, counts in amounts:
        if counts:
            earlier = sums.get(subject.key)
            sums[subject.key] = subject, earlier[1] + counts if earlier else counts
    if not sums:
        return
    found = Series.objects.in_bulk(list(sums), field_name="key")
    new = [subject.new_series() for key, (subject, _) in sums.items() if key not in found]
    touched = [*found.values(), *Series.objects.bulk_create(new)]
    now = windows.now()
    marks = [mark for series in touched if (mark := advance(series, sums[series.key][1], now))]
    Mark.objects.bulk_create(marks)
    # An upsert, because Django takes several times as long to build a bulk_update.
    changed = ["at", "weight", "counts"]
    Series.objects.bulk_create(
        touched, update_conflicts=True, unique_fields=["id"], update_fields=changed
    )
    if due := [mark.series_id for mark in marks if mark.step > RANGES[0].step]:
        _roll_up(due, now)


def advance(series: Series, counts: Counts, now: int) -> Mark | None:
    """Changes the series, without saving it, and gives the mark that this calls for."""
    at = max(series.at, now - now % RANGES[0].step)  # a clock may be set back
    begun = [each.step for each in RANGES if series.at // each.step < at // each.step]
    mark = None
    if begun and series.kind != Kind.LOOKUPS:
        old = {"weight": series.weight, "counts": series.counts}
        mark = Mark(series_id=series.pk, at=at, step=max(begun), **old)
    total = Counts.load(series.counts) + counts
    series.at, series.weight, series.counts = at, total.weight, total.stored()
    return mark


def tidy() -> None:
    """Rolls up what has gone idle, and forgets the names of parts that are long gone or too many.

    Their counts stay in the totals of their service.
    """
    now = windows.now()
    parts = Series.objects.exclude(kind=Kind.WHOLE)
    forgotten = list(parts.filter(at__lt=now - _NAMED_WHILE_IDLE).values_list("pk", flat=True))
    groups = parts.exclude(service=None).values("service", "kind").annotate(size=Count("pk"))
    for group in groups.filter(size__gt=MOST_NAMED):
        latest_first = parts.filter(service=group["service"], kind=group["kind"]).order_by("-at")
        forgotten += latest_first.values_list("pk", flat=True)[MOST_NAMED:]
    # In batches, so that no reconciler's pass waits long for the database.
    for batch in batched(forgotten, _BATCH, strict=False):
        with transaction.atomic():
            lock()
            Series.objects.filter(pk__in=batch).delete()
    for batch in batched(Series.objects.values_list("pk", flat=True), _BATCH, strict=False):
        _roll_up(batch, now)


def _roll_up(series_ids: Sequence[int], now: int) -> None:
    ended = (Q(step=each.step, at__lt=now - each.seconds - each.step) for each in RANGES)
    Mark.objects.filter(reduce(or_, ended), series__in=series_ids).delete()
