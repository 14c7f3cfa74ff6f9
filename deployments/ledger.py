"""Who has which share of a region, read in a few queries however many services there are."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import Count, F, Func, IntegerField, Q, QuerySet, Sum

from deployments.errors import Conflict
from deployments.fit.quota import TITLES, Quota, Use
from deployments.fit.resources import Amount, Capacity, Room
from deployments.models import (
    Intent,
    Pod,
    Region,
    ResourceGroup,
    Service,
    Status,
    VSwitch,
    Workspace,
)
from deployments.runtimes.kubernetes import nodes
from deployments.runtimes.registry import runtime_of

_NO_USE: Use = dict.fromkeys(TITLES, 0)


class _Length(Func):
    """Of a JSON list."""

    function = "json_array_length"
    output_field = IntegerField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, function="jsonb_array_length")


# What a pod holds of each part of an Amount.
_HELD = {
    "memory": F("memory"),
    "shared_memory": F("shared_memory"),
    "cores": _Length(F("cores")),
    "gpus": _Length(F("gpus")),
}


class Division:
    """A region among its resource groups.

    Memory and GPUs that a group sets aside are its own. The groups that set none aside share
    what is left.
    """

    def __init__(self, region: Region) -> None:
        self.groups = list(region.resource_groups.all())
        self._runtime = runtime_of(region)
        self.whole = whole_of(region)

    def capacity(self, group: ResourceGroup) -> Capacity:
        own = self._runtime.capacity(group)
        if group.memory is None:
            set_aside = sum(other.memory or 0 for other in self.groups)
            own = replace(own, memory=max(0, own.memory - set_aside))
        if group.gpus is None:
            theirs = {uuid for other in self.groups for uuid in other.gpus or ()}
            own = replace(own, gpus=tuple(gpu for gpu in own.gpus if gpu.uuid not in theirs))
        return own


class Ledger(Division):
    """Also knows what services have, or have been promised, leaving out `but`."""

    def __init__(self, region: Region, but: Service | None = None) -> None:
        super().__init__(region)
        self.taken = _taken_by_group(self.groups, but)
        self._but = but

    def room(self, group: ResourceGroup, vswitch: VSwitch | None = None) -> Room:
        """On a cluster, within the zone of `vswitch`, or else of the service that is left out."""
        if not group.region.is_cluster:
            return self._room_on_machine(group)
        vswitch = vswitch or (self._but.vswitch if self._but else None)
        promised = [(other, self.taken[other.pk]) for other in self.groups]
        return nodes.room(group, vswitch.zone if vswitch else "", promised, self._but)

    def _room_on_machine(self, group: ResourceGroup) -> Room:
        def taken_by(groups: Iterable[ResourceGroup]) -> Amount:
            return sum((self.taken[other.pk] for other in groups), Amount())

        def sharing(resource: str) -> Amount:
            if getattr(group, resource) is not None:
                return self.taken[group.pk]
            return taken_by(other for other in self.groups if getattr(other, resource) is None)

        capacity, everyone = self.capacity(group), taken_by(self.groups)
        cores = set(capacity.cores)
        neighbours = (g for g in self.groups if g.cores is None or not cores.isdisjoint(g.cores))
        taken = Amount(
            memory=sharing("memory").memory,
            shared_memory=everyone.shared_memory,
            cores=taken_by(neighbours).cores,
            gpus=sharing("gpus").gpus,
        )
        # The machine may have less now than when its memory was set aside.
        most = max(0, self.whole.memory - (everyone.memory - taken.memory))
        return Room(replace(capacity, memory=min(capacity.memory, most)), taken)


def whole_of(region: Region) -> Capacity:
    everywhere = ResourceGroup(region=region, tolerations=[{"operator": "Exists"}])
    return runtime_of(region).capacity(everywhere)


def live_pods() -> QuerySet[Pod]:
    """Those that hold what they were given: the opposite of Pod.is_over."""
    return Pod.objects.exclude(
        Q(status=Status.STOPPED) | Q(status=Status.FAILED, has_served=False)
    ).order_by()


def use_by_workspace(services: QuerySet[Service]) -> dict[int, Use]:
    """What counts against quotas. Of a stopped service, only that it exists."""
    running = Q(intent=Intent.RUN)
    rows = (
        services.exclude(intent=Intent.DELETE)
        .order_by()
        .values_list("workspace")
        .annotate(
            all_services=Count("pk"),
            all_pods=Sum("promised_pods", filter=running, default=0),
            all_memory=Sum("promised_memory", filter=running, default=0),
            all_gpus=Sum("promised_gpus", filter=running, default=0),
        )
    )
    found = {pk: dict(zip(TITLES, use, strict=True)) for pk, *use in rows}
    return defaultdict(lambda: _NO_USE, found)


def quota_for(workspace: Workspace, service: Service | None = None) -> Quota:
    # Read again: the workspace may have been loaded before the region was locked.
    if not (stored := Workspace.objects.filter(pk=workspace.pk).first()):
        raise Conflict(f"Workspace {workspace} has been deleted.")
    if not stored.limits:
        return Quota()
    services, own = stored.services.all(), _NO_USE
    if service:
        own = use_by_workspace(services.filter(pk=service.pk))[stored.pk]
        services = services.exclude(pk=service.pk)
    return Quota(stored.name, stored.limits, use_by_workspace(services)[stored.pk], own)


def _taken_by_group(groups: list[ResourceGroup], but: Service | None) -> dict[int, Amount]:
    """A service counts with the more of what its pods hold and what it was promised.

    The database adds them up. SQLite waits for the interpreter at each row that it gives, so beside
    other requests a row for each service would take seconds.
    """
    services = Service.objects.filter(resource_group__in=groups).exclude(pk=but.pk if but else 0)
    promises = [f"promised_{part}" for part in _HELD]
    running = services.filter(intent=Intent.RUN).order_by()
    sums = running.values_list("resource_group").annotate(*(Sum(name) for name in promises))
    taken = defaultdict(Amount, {group: Amount(*parts) for group, *parts in sums})
    if held := _held_beyond_promises(groups):
        rows = services.filter(pk__in=held).values_list("pk", "resource_group", "intent", *promises)
        for pk, group, intent, *parts in rows:
            promised = parts if intent == Intent.RUN else [0] * len(parts)
            taken[group] += Amount(
                *(max(0, a - b) for a, b in zip(held[pk], promised, strict=True))
            )
    return taken


def _held_beyond_promises(groups: list[ResourceGroup]) -> dict[int, list[int]]:
    """What their pods hold, of the few services that are rolling, shrinking or stopping."""
    exceeds = (Q(**{f"held_{part}__gt": F(f"service__promised_{part}")}) for part in _HELD)
    rows = (
        live_pods()
        .filter(service__resource_group__in=groups)
        .values_list("service")
        .annotate(**{f"held_{part}": Sum(held) for part, held in _HELD.items()})
        .filter(reduce(or_, exceeds) | ~Q(service__intent=Intent.RUN))
    )
    return {service: parts for service, *parts in rows}
