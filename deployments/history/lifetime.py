"""What services have counted in their whole lives."""

from collections import defaultdict
from dataclasses import dataclass, field, fields

import msgspec
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from deployments.history.counts import NOTHING, Counts, Lookups, Tokens
from deployments.history.samples import Levels
from deployments.history.store import Kind
from deployments.models import Reading, Series, Service, Status

OTHERS = "(others)"  # no pod, tenant or model can be named so
_COUNTS = msgspec.json.Decoder(Counts)


@dataclass
class Lifetime:
    workspace: str
    service: str
    total: Counts = NOTHING
    parts: defaultdict[str, dict[str, Counts]] = field(default_factory=lambda: defaultdict(dict))
    levels: dict[str, Levels] = field(default_factory=dict)  # of running pods and routers

    @property
    def tokens_by_pod(self) -> dict[str, Tokens]:
        return {
            name: counts.tokens for name, counts in self._whole(Kind.POD) if counts.tokens.total
        }

    def lookups_by(self, kind: str) -> dict[str, Lookups]:
        named = ((name, counts.lookups) for name, counts in self._whole(kind))
        return {name: lookups for name, lookups in named if lookups != NOTHING.lookups}

    def _whole(self, kind: str) -> list[tuple[str, Counts]]:
        """With what is left of those whose names have been forgotten."""
        named = self.parts[kind]
        return [*sorted(named.items()), (OTHERS, self.total - sum(named.values(), NOTHING))]


def lifetimes(services: QuerySet[Service]) -> list[Lifetime]:
    names = services.order_by("workspace__name", "name").values_list(
        "pk", "workspace__name", "name"
    )
    found = {pk: Lifetime(workspace, name) for pk, workspace, name in names}
    series = Series.objects.filter(service__in=services)
    text = Cast("counts", TextField())  # several times as fast as through lists
    for pk, kind, name, stored in series.values_list("service", "kind", "name", text):
        if pk not in found:
            continue  # deployed this very moment
        if kind == Kind.WHOLE:
            found[pk].total = _COUNTS.decode(stored)
        else:
            found[pk].parts[kind][name] = _COUNTS.decode(stored)
    live = Reading.objects.filter(pod__service__in=services, pod__status=Status.RUNNING)
    columns = ("pod__service", "pod__name", *(each.name for each in fields(Levels)))
    for pk, name, *levels in live.exclude(report="results").values_list(*columns):
        if pk in found:
            found[pk].levels[name] = Levels(*levels)
    return list(found.values())


def lifetime(service: Service) -> Lifetime:
    nothing = Lifetime(service.workspace.name, service.name)  # if it has just been deleted
    return next(iter(lifetimes(Service.objects.filter(pk=service.pk))), nothing)
