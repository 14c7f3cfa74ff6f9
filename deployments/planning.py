"""Checks a spec against a workspace: its places, its model and its fit. Changes nothing."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import Manager

from deployments import allocation, catalogue, hub_tokens, ledger, templates
from deployments.errors import Refused
from deployments.fit.check import Fit, check_fit
from deployments.fit.sizing import needs_embedder, sized_by
from deployments.models import (
    Intent,
    Region,
    ResourceGroup,
    SecurityGroup,
    Service,
    VSwitch,
    Workspace,
)
from deployments.models.places import Named
from deployments.runtimes.kubernetes.settings import settings_of
from deployments.spec import ResultCacheSpec, ServiceSpec, merge, parse_spec
from deployments.weights.facts import ModelFacts
from deployments.weights.lookup import look_up

FIXED_FIELDS = ("name", "resource_group", "network.vpc", "network.vswitch")


@dataclass(frozen=True)
class Plan:
    fit: Fit
    resource_group: ResourceGroup
    vswitch: VSwitch
    security_group: SecurityGroup

    def require_fit(self) -> None:
        if problem := self.fit.problem:
            raise Refused.field(problem.path, str(problem))


def spec_of(document: object) -> ServiceSpec:
    """With its template and catalogue names written out, so that it depends on neither."""
    return parse_spec(_expanded(document) if isinstance(document, Mapping) else document)


def successor(spec: ServiceSpec, changed: ServiceSpec) -> ServiceSpec:
    before, after = spec.values(), changed.values()
    for path in FIXED_FIELDS:
        if after[path] != before[path]:
            raise Refused.field(path, "This cannot be changed. Deploy a new service instead.")
    return changed


def patched(spec: ServiceSpec, patch: Mapping[str, object]) -> ServiceSpec:
    changed = successor(spec, parse_spec(merge(spec.document(), _expanded(patch, FIXED_FIELDS))))
    if changed.model != spec.model and "revision" not in patch:
        return changed.model_copy(update={"revision": None})
    return changed


def model_of(workspace: Workspace, spec: ServiceSpec, service: Service | None = None) -> ModelFacts:
    """May ask the hub, so call it outside a transaction. A pinned model is not asked for again."""
    if service and (spec.model, spec.revision) == (service.spec.model, service.spec.revision):
        return service.model
    facts = look_up(spec.model, spec.revision, hub_tokens.token_of(workspace), workspace.name)
    if service and spec.model == service.spec.model:
        return catalogue.with_parsers(facts, service.model)
    return catalogue.with_parsers(facts, catalogue.entry_for(spec.model))


def model_to_start(service: Service) -> ModelFacts:
    """A folder is read anew, since its files may have changed."""
    if not service.model.is_folder:
        return service.model
    facts = look_up(service.spec.model, None, workspace=service.workspace.name)
    return catalogue.with_parsers(facts, service.model)


def embedder_of(
    workspace: Workspace, spec: ServiceSpec, service: Service | None = None
) -> ModelFacts | None:
    """As `model_of`. It stays at its revision for as long as the service uses it."""
    if not needs_embedder(spec):
        return None
    name = spec.result_cache.embedder
    pinned = service.embedder if service and service.spec.result_cache.embedder == name else None
    if pinned and not pinned.is_folder:
        return pinned
    try:
        embedder = look_up(name, None, hub_tokens.token_of(workspace), workspace.name)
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
    group = place_named(region.resource_groups, "resource_group", spec.resource_group)
    vpc = place_named(region.vpcs, "network.vpc", network.vpc)
    vswitch = place_named(vpc.vswitches, "network.vswitch", network.vswitch)
    keeps_size = service and service.model == model and sized_by(service.spec) == sized_by(spec)
    pinned = spec.model_copy(
        update={"revision": None if model.is_folder else model.revision or None}
    )
    quota = ledger.quota_for(workspace, service)
    room = replace(allocation.room_in(group, service, vswitch), quota=quota)
    embedder = embedder or embedder_of(workspace, spec, service)
    for path, facts in (("model", model), ("result_cache.embedder", embedder)):
        _require_in_sight_of_pods(region, path, facts)
    kept = service.sizing if service and keeps_size else None
    may_resize = not (service and _changes_only_the_result_cache(service, spec))
    return Plan(
        fit=check_fit(pinned, model, room, kept, embedder, may_resize),
        resource_group=group,
        vswitch=vswitch,
        security_group=place_named(
            vpc.security_groups, "network.security_group", network.security_group
        ),
    )


def present_fit(service: Service) -> Fit:
    """The service as it is sized now, in the room that it has now."""
    room = allocation.room_in(service.resource_group, but=service)
    return Fit(service.spec, service.model, room, service.sizing, None, service.embedder)


def require_free_name(workspace: Workspace, name: str) -> None:
    if workspace.services.filter(name=name).exists():
        raise Refused.field("name", f"This workspace already has a service named {name}.")


def _expanded(document: Mapping[str, Any], without: Collection[str] = ()) -> dict[str, Any]:
    expanded = dict(templates.applied(document, without))
    if "model" in expanded:
        expanded["model"] = catalogue.model_named(expanded["model"], "model")
    if isinstance(cache := expanded.get("result_cache"), Mapping) and "embedder" in cache:
        embedder = catalogue.model_named(cache["embedder"], "result_cache.embedder")
        expanded["result_cache"] = {**cache, "embedder": embedder}
    return expanded


def _require_in_sight_of_pods(region: Region, path: str, model: ModelFacts | None) -> None:
    is_folder = model and model.is_folder and region.is_cluster
    if model and is_folder and not settings_of(region).path_in_pods(model.id):
        raise Refused.field(
            path,
            f"Pods in region {region} cannot see {model.id}. Give a hub id, or ask an "
            "administrator to mount the folder and list it in the region's model_roots.",
        )


def _changes_only_the_result_cache(service: Service, spec: ServiceSpec) -> bool:
    otherwise = spec.model_copy(update={"result_cache": service.spec.result_cache})
    return service.intent == Intent.RUN and spec != service.spec == otherwise


def place_named[Place: Named](places: Manager[Place], path: str, name: str) -> Place:
    known = {place.name: place for place in places.all()}
    if name.lower() not in known:
        advice = f"Choose from: {', '.join(known)}" if known else "Ask an administrator to add one"
        raise Refused.field(path, f"There is no {name!r} here. {advice}.")
    return known[name.lower()]
