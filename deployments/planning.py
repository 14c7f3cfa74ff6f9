"""Checks a spec against a workspace: its places, its model and its fit. Changes nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from django.db.models import Manager

from deployments import allocation
from deployments.errors import Refused
from deployments.fit.check import Fit, check_fit
from deployments.fit.sizing import needs_embedder, sized_by
from deployments.models import Intent, ResourceGroup, SecurityGroup, Service, VSwitch, Workspace
from deployments.models.places import Named
from deployments.spec import ResultCacheSpec, ServiceSpec, merge, parse_spec
from deployments.weights.facts import ModelFacts
from deployments.weights.lookup import look_up

FIXED_FIELDS = ("name", "resource_group", "network.vpc", "network.vswitch")

Place = TypeVar("Place", bound=Named)


@dataclass(frozen=True)
class Plan:
    fit: Fit
    resource_group: ResourceGroup
    vswitch: VSwitch
    security_group: SecurityGroup

    def require_fit(self) -> None:
        if problem := self.fit.problem:
            raise Refused.field(problem.path, str(problem))


def patched(spec: ServiceSpec, patch: Mapping[str, object]) -> ServiceSpec:
    changed = parse_spec(merge(spec.document(), patch))
    for path in FIXED_FIELDS:
        if changed.values()[path] != spec.values()[path]:
            raise Refused.field(path, "This cannot be changed. Deploy a new service instead.")
    if changed.model != spec.model and "revision" not in patch:
        return changed.model_copy(update={"revision": None})
    return changed


def model_of(spec: ServiceSpec, service: Service | None = None) -> ModelFacts:
    """May ask the hub, so call it outside a transaction. A pinned model is not asked for again."""
    if service and (spec.model, spec.revision) == (service.spec.model, service.spec.revision):
        return service.model
    return look_up(spec.model, spec.revision)


def embedder_of(spec: ServiceSpec, service: Service | None = None) -> ModelFacts | None:
    """As `model_of`. It stays at its revision for as long as the service uses it."""
    if not needs_embedder(spec):
        return None
    name = spec.result_cache.embedder
    pinned = service.embedder if service and service.spec.result_cache.embedder == name else None
    if pinned and not pinned.is_folder:
        return pinned
    try:
        embedder = look_up(name, None)
    except Refused as refusal:
        raise Refused.field("result_cache.embedder", str(refusal)) from None
    if embedder.task != "embed":
        usual = ResultCacheSpec().embedder
        message = f"{name} is not an embedding model. Choose one, such as {usual}."
        raise Refused.field("result_cache.embedder", message)
    return embedder


def plan(
    workspace: Workspace,
    spec: ServiceSpec,
    model: ModelFacts,
    service: Service | None = None,
    embedder: ModelFacts | None = None,
) -> Plan:
    """Inside a transaction, give it the `embedder`, which it would otherwise look up."""
    region, network = workspace.region, spec.network
    group = _place(region.resource_groups, "resource_group", spec.resource_group)
    vpc = _place(region.vpcs, "network.vpc", network.vpc)
    keeps_size = service and service.model == model and sized_by(service.spec) == sized_by(spec)
    pinned = spec.model_copy(
        update={"revision": None if model.is_folder else model.revision or None}
    )
    room = allocation.room_in(group, but=service)
    kept = service.sizing if service and keeps_size else None
    may_resize = not (service and _changes_only_the_result_cache(service, spec))
    return Plan(
        fit=check_fit(
            pinned, model, room, kept, embedder or embedder_of(spec, service), may_resize
        ),
        resource_group=group,
        vswitch=_place(vpc.vswitches, "network.vswitch", network.vswitch),
        security_group=_place(
            vpc.security_groups, "network.security_group", network.security_group
        ),
    )


def require_free_name(workspace: Workspace, name: str) -> None:
    if workspace.services.filter(name=name).exists():
        raise Refused.field("name", f"This workspace already has a service named {name}.")


def _changes_only_the_result_cache(service: Service, spec: ServiceSpec) -> bool:
    otherwise = spec.model_copy(update={"result_cache": service.spec.result_cache})
    return service.intent == Intent.RUN and spec != service.spec == otherwise


def _place(places: Manager[Place], path: str, name: str) -> Place:
    known = {place.name: place for place in places.all()}
    if name.lower() not in known:
        raise Refused.field(path, f"There is no {name!r} here. Choose from: {', '.join(known)}.")
    return known[name.lower()]
