"""What people do to services. Pages, the REST API and commands all call these."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from deployments import allocation, configs, planning, snapshots, tasks
from deployments.errors import Conflict, Refused
from deployments.models import Intent, Service, Status, Workspace
from deployments.results import generations
from deployments.spec import ServiceSpec, parse_spec

_REPLACING = "Replacing the inference pods one by one."


def deploy(workspace: Workspace, document: object) -> Service:
    spec = parse_spec(document)
    model, embedder = planning.model_of(spec), planning.embedder_of(spec)
    with allocation.region_locked(workspace.region_id):
        planning.require_free_name(workspace, spec.name)
        plan = planning.plan(workspace, spec, model, embedder=embedder)
        service = Service(workspace=workspace, name=spec.name)
        service.address, service.redis_address, *_ = allocation.free_addresses(
            plan.vswitch,
            2 + spec.replicas + spec.router.replicas + _shards(spec) + bool(embedder),
        )
        _adopt(service, plan)
        service.save()
        pinned = "" if model.is_folder else f" at revision {model.revision[:12]}"
        service.note(f"Deploying {model.id}{pinned}.")
        _wake(service)
    return service


def update(service: Service, patch: object) -> Service:
    if not isinstance(patch, Mapping):
        raise Refused.field("spec", "Send a mapping of the fields to change.")
    spec = planning.patched(service.spec, patch)
    model, embedder = planning.model_of(spec, service), planning.embedder_of(spec, service)
    if spec == service.spec and service.status in (Status.RUNNING, Status.STOPPED):
        return service
    with _changing(service, must_be_unchanged=True) as changed:
        plan = planning.plan(service.workspace, spec, model, service, embedder)
        _adopt(changed, plan)
        before, after = service.spec.values(), plan.fit.spec.values()
        differing = [path for path in before if before[path] != after[path]]
        for path in differing:
            old, new = (json.dumps(values[path], ensure_ascii=False) for values in (before, after))
            changed.note(f"Changed {path} from {old} to {new}.")
        if changed.intent == Intent.GIVE_UP:
            _announce(changed, Intent.RUN, Status.STARTING, "Starting with the new settings.")
        elif changed.intent == Intent.RUN:
            if configs.replaces_pods(service, plan.fit):
                _announce(changed, Intent.RUN, Status.UPDATING, _REPLACING)
            elif differing == ["replicas"]:
                _announce(changed, Intent.RUN, Status.SCALING, f"Scaling to {spec.replicas}.")
            else:
                _announce(changed, Intent.RUN, Status.UPDATING, "Applying the new settings.")
    return _in_force(service)


def start(service: Service) -> Service:
    if service.intent == Intent.RUN:
        return service
    return _run(service, Status.STARTING, "Starting.")


def restart(service: Service) -> Service:
    if service.intent == Intent.STOP:
        raise Conflict(f"{service.name} is stopped. Start it instead.")
    if service.intent == Intent.GIVE_UP:
        return start(service)
    return _run(service, Status.UPDATING, _REPLACING)


def stop(service: Service) -> Service:
    if service.intent != Intent.STOP:
        with _changing(service) as changed:
            _announce(changed, Intent.STOP, Status.STOPPING, "Finishing running requests.")
    return _reloaded(service)


def delete(service: Service) -> Service:
    if service.intent == Intent.DELETE:
        return service
    with _changing(service) as changed:
        _announce(changed, Intent.DELETE, Status.DELETING, "Stopping, then removing everything.")
    return changed


def _run(service: Service, status: Status, reason: str) -> Service:
    # Checked anew: other services may have taken the room, and a folder's files may have changed.
    model = planning.model_of(service.spec) if service.model.is_folder else service.model
    embedder = planning.embedder_of(service.spec, service)
    with _changing(service, must_be_unchanged=True) as changed:
        _adopt(changed, planning.plan(service.workspace, service.spec, model, service, embedder))
        changed.restarts += 1
        _announce(changed, Intent.RUN, status, reason)
    return _in_force(service)


def _in_force(before: Service) -> Service:
    """Tells the routers now, or until the next pass they would serve what the change has ended."""
    changed = _reloaded(before)
    if before.spec.result_cache.enabled:
        snapshots.publish(changed)
    return changed


def _adopt(service: Service, plan: planning.Plan) -> None:
    plan.require_fit()
    if service.pk and service.spec_document["result_cache"]["enabled"]:
        generations.begin(service)
    service.spec_document = plan.fit.spec.document()
    service.model_document = plan.fit.model.model_dump()
    service.sizing_document = plan.fit.sizing.model_dump()
    service.embedder_document = plan.fit.embedder.model_dump() if plan.fit.embedder else None
    service.resource_group = plan.resource_group
    service.vswitch, service.security_group = plan.vswitch, plan.security_group
    if not plan.fit.spec.network.public:
        service.public_port = None
    elif not service.public_port:
        service.public_port = allocation.free_public_port()
    if len(service.shard_addresses) != (shards := _shards(plan.fit.spec)):
        own = service.address, service.redis_address  # which a new service has yet to store
        service.shard_addresses = allocation.free_addresses(plan.vswitch, shards, besides=own)


def _shards(spec: ServiceSpec) -> int:
    return spec.result_cache.shards if spec.result_cache.enabled else 0


def _announce(service: Service, intent: Intent, status: Status, reason: str) -> None:
    service.intent, service.status, service.reason, service.progress = intent, status, reason, None
    service.note(reason)


@contextmanager
def _changing(service: Service, must_be_unchanged: bool = False) -> Iterator[Service]:
    """The service as it is stored now, saved afterwards under a new generation."""
    with allocation.region_locked(service.workspace.region_id):
        stored = Service.objects.select_for_update().filter(pk=service.pk).first()
        if not stored or stored.intent == Intent.DELETE:
            raise Conflict(f"{service.name} is being deleted.")
        if must_be_unchanged and stored.generation != service.generation:
            raise Conflict(f"Someone else changed {service.name} just now. Try again.")
        yield stored
        stored.generation += 1
        stored.check_at = timezone.now()
        stored.save()
        _wake(stored)


def _reloaded(service: Service) -> Service:
    return Service.objects.get(pk=service.pk)


def _wake(service: Service) -> None:
    # `robust`: with the broker down the change is still stored, and the sweep will find it.
    transaction.on_commit(lambda: tasks.reconcile.delay(service.pk), robust=True)
