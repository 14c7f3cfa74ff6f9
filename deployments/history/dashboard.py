"""The cache dashboard of a service, a workspace or everything, in the same few queries."""

from dataclasses import dataclass, fields, replace

from django.db.models import F, OuterRef, Q, QuerySet, Subquery, Sum

from deployments.history.counts import NOTHING, Counts
from deployments.history.samples import Levels
from deployments.history.store import Kind, Subject
from deployments.history.timeline import Timeline, timeline
from deployments.history.windows import Window
from deployments.models import Mark, Reading, Series, Status

MOST_ROWS = 10
_MOST_PODS_OF_A_SERVICE = 64
_LEVELS = [field.name for field in fields(Levels)]


@dataclass(frozen=True)
class Row:
    name: str
    workspace: str | None
    service: str | None
    counts: Counts
    levels: Levels | None = None  # of a pod that is running


@dataclass(frozen=True)
class Table:
    rows: list[Row]  # the busiest
    others: Counts  # the rest, and those that have been deleted


@dataclass(frozen=True)
class Dashboard(Timeline):
    levels: Levels
    services: Table
    models: Table
    tenants: Table
    pods: Table


def dashboard(subject: Subject, window: Window) -> Dashboard:
    # First, so that counts that arrive meanwhile cannot pass for those of others.
    whole = timeline(subject, window)
    total = whole.total
    place = {"workspace": subject.workspace_id, "service": subject.service_id}
    within = {name: pk for name, pk in place.items() if pk}
    of_services = Series.objects.filter(service__isnull=False, **within)

    services = _busiest(of_services.filter(kind=Kind.WHOLE), window)
    models = _busiest(Series.objects.filter(kind=Kind.MODEL, **place), window)
    tenants = _busiest(of_services.filter(kind=Kind.TENANT), window)
    most_pods = _MOST_PODS_OF_A_SERVICE if subject.service_id else MOST_ROWS
    pods = _busiest(of_services.filter(kind=Kind.POD), window, most_pods)

    live = Reading.objects.filter(pod__status=Status.RUNNING)
    if subject.service_id:
        live = live.filter(pod__service=subject.service_id)
    elif subject.workspace_id:
        live = live.filter(pod__service__workspace=subject.workspace_id)
    sums = live.aggregate(*(Sum(name) for name in _LEVELS))
    pods = _with_levels(pods, live, idle_too=bool(subject.service_id))
    return Dashboard(
        **vars(whole),
        levels=Levels(*(amount or 0 for amount in sums.values())),
        services=_table([replace(row, name=row.service or "") for row in services], total.brief),
        models=_table(models, total.brief),
        tenants=_table(tenants, Counts(traffic=total.traffic, lookups=total.lookups)),
        pods=_table(pods, Counts(tokens=total.tokens, movement=total.movement)),
    )


def _busiest(series: QuerySet[Series], window: Window, most: int = MOST_ROWS) -> list[Row]:
    """One look into an index for each series, however long the window."""
    first = Mark.objects.filter(series=OuterRef("pk"), at__gte=window.since).order_by("at")[:1]
    risen = F("weight") - Subquery(first.values("weight"))
    top = series.filter(at__gte=window.since).order_by(risen.desc(nulls_last=True), "pk")[:most]
    found = (
        Series.objects.filter(pk__in=top.values("pk"))
        .annotate(before=Subquery(first.values("counts")))
        .values_list("name", "workspace__name", "service__name", "counts", "before")
    )
    rows = [
        Row(name, workspace, service, (Counts.load(now) - Counts.load(before)).brief)
        for name, workspace, service, now, before in found
        if before is not None
    ]
    return sorted(rows, key=_place_in_table)


def _place_in_table(row: Row) -> tuple[int, str]:
    return -(row.counts.tokens.total or row.counts.traffic.prompt_tokens), row.name


def _with_levels(pods: list[Row], live: QuerySet[Reading], idle_too: bool) -> list[Row]:
    wanted = Q() if idle_too else Q(pod__name__in=[pod.name for pod in pods] or [""])
    names = ("pod__name", "pod__service__workspace__name", "pod__service__name")
    found = live.filter(wanted, report="engine").order_by("pod").values_list(*names, *_LEVELS)
    levels = {row[:3]: Levels(*row[3:]) for row in found}
    rows = [
        replace(pod, levels=levels.pop((pod.name, pod.workspace, pod.service), None))
        for pod in pods
    ]
    idle = [Row(name, w, s, NOTHING, each) for (name, w, s), each in levels.items() if idle_too]
    return rows + idle


def _table(rows: list[Row], total: Counts) -> Table:
    return Table(rows, total - sum((row.counts for row in rows), NOTHING))
