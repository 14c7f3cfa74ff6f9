"""Where prompt tokens came from, by the engines' own counters."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet, Sum

from deployments.minutes import last_minutes, this_minute
from deployments.models import Pod, Role, Service, Status, Usage
from inference.client import PodClient, PodUnreachable

SOURCES = ("device", "host", "peer", "computed")
_SUMS = {f"{source}_sum": Sum(source, default=0) for source in SOURCES}


@dataclass(frozen=True)
class Tokens:
    device: int = 0
    host: int = 0
    peer: int = 0
    computed: int = 0

    @property
    def cached(self) -> int:
        return self.device + self.host + self.peer

    @property
    def total(self) -> int:
        return self.cached + self.computed

    @property
    def hit_rate(self) -> float | None:
        return self.cached / self.total if self.total else None


def collect(service: Service) -> None:
    for pod in service.pods.filter(role=Role.INFERENCE, status=Status.RUNNING):
        collect_from(pod)


def collect_from(pod: Pod) -> None:
    """Adds what the engine has counted since it was last asked."""
    try:
        now = asdict(PodClient(pod.url, pod.service.secret).counters())
    except PodUnreachable:
        return
    if now == pod.counters:
        return
    with transaction.atomic():
        stored = Pod.objects.select_for_update().filter(pk=pod.pk)
        if (before := stored.values_list("counters", flat=True).first()) is None:
            return
        if before.get("incarnation") != now["incarnation"]:
            before = dict.fromkeys(SOURCES, 0)
        # Someone else may have stored a later reading meanwhile.
        now |= {source: max(now[source], before[source]) for source in SOURCES}
        stored.update(counters=now)
        if added := {s: F(s) + now[s] - before[s] for s in SOURCES if now[s] > before[s]}:
            row, _ = pod.service.usage.get_or_create(pod=pod.name, minute=this_minute())
            Usage.objects.filter(pk=row.pk).update(**added)


def total(usage: QuerySet[Usage]) -> Tokens:
    return _tokens(usage.aggregate(**_SUMS))


def grouped(usage: QuerySet[Usage], by: str) -> dict[Any, Tokens]:
    return {row[by]: _tokens(row) for row in usage.values(by).annotate(**_SUMS).order_by(by)}


def by_minute(usage: QuerySet[Usage], minutes: int) -> dict[datetime, Tokens]:
    times = last_minutes(minutes)
    found = grouped(usage.filter(minute__gte=times[0]), "minute")
    return {time: found.get(time, Tokens()) for time in times}


def _tokens(sums: dict[str, Any]) -> Tokens:
    return Tokens(*(sums[name] for name in _SUMS))
