"""What people do to services. Pages, the REST API and commands all call these."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from deployments import allocation, audit, configs, planning, proposals, revisions, snapshots, tasks
from deployments.adoption import adopt
from deployments.errors import Conflict
from deployments.models import Intent, Service, Status, Workspace
from deployments.proposals import Proposal
from deployments.results import generations

_REPLACING = "Replacing the inference pods one by one."


def deploy(workspace: Workspace, document: object) -> Service:
    return carry_out(proposals.of_new(workspace, document))


def clone(service: Service, name: object) -> Service:
    return carry_out(proposals.of_clone(service, name))


def update(service: Service, patch: object) -> Service:
    proposal = proposals.of_patch(service, patch)
    if service.status in (Status.RUNNING, Status.STOPPED):
        return carry_out(proposal)
    return _revise(service, proposal)  # even with the same spec, this tries again


def carry_out(proposal: Proposal) -> Service:
    if not (service := proposal.service):
        return _create(proposal)
    if not proposal.changes_nothing:
        return _revise(service, proposal)
    if proposal.asked_revision != service.asked_revision:
        unchanged = Service.objects.filter(pk=service.pk, generation=service.generation)
        if unchanged.update(asked_revision=proposal.asked_revision):
            asked = proposal.asked_revision or "the latest"
            _audit(service, proposal.verb, f"Asked for model revision {asked}, which it has.")
    return service


def start(service: Service) -> Service:
    if service.intent == Intent.RUN:
        return service
    return _run(service, "start", Status.STARTING, "Starting.")


def restart(service: Service) -> Service:
    if service.intent == Intent.STOP:
        raise Conflict(f"{service.name} is stopped. Start it instead.")
    if service.intent == Intent.GIVE_UP:
        return start(service)
    return _run(service, "restart", Status.UPDATING, _REPLACING)


def stop(service: Service) -> Service:
    if service.intent != Intent.STOP:
        with _changing(service) as changed:
            _announce(changed, Intent.STOP, Status.STOPPING, "Finishing running requests.")
            _audit(service, "stop")
    return _reloaded(service)


def delete(service: Service) -> Service:
    if service.intent == Intent.DELETE:
        return service
    with _changing(service) as changed:
        _announce(changed, Intent.DELETE, Status.DELETING, "Stopping, then removing everything.")
        _audit(service, "delete")
    return changed


def _create(proposal: Proposal) -> Service:
    workspace, model = proposal.workspace, proposal.model
    with allocation.region_locked(workspace.region_id):
        plan = proposal.plan()
        service = Service(
            workspace=workspace, name=proposal.spec.name, asked_revision=proposal.asked_revision
        )
        adopt(service, plan)
        service.save()
        revisions.record(service, proposal.summary, revisions.changes_between(None, plan.fit.spec))
        service.save(update_fields=["revision"])
        pinned = "" if model.is_folder else f" at revision {model.revision[:12]}"
        service.note(f"Deploying {model.id}{pinned}.")
        _audit(service, proposal.verb, f"{proposal.summary}, with {model.id}{pinned}.")
        _wake(service)
    return service


def _revise(service: Service, proposal: Proposal) -> Service:
    with _changing(service, must_be_unchanged=True) as changed:
        plan = proposal.plan()
        _adopt(changed, plan)
        changed.asked_revision = proposal.asked_revision
        changes = revisions.changes_between(service.spec, plan.fit.spec)
        sentences = list(map(revisions.in_words, changes))
        for sentence in sentences:
            changed.note(sentence)
        if changes:
            revisions.record(changed, proposal.summary, changes)
            sentences.insert(0, f"{proposal.summary}, as revision {changed.revision}.")
        _audit(service, proposal.verb, " ".join(sentences) or "Tried the same spec again.")
        if changed.intent == Intent.GIVE_UP:
            _announce(changed, Intent.RUN, Status.STARTING, "Starting with the new settings.")
        elif changed.intent == Intent.RUN:
            if configs.replaces_pods(service, plan.fit):
                _announce(changed, Intent.RUN, Status.UPDATING, _REPLACING)
            elif [change["path"] for change in changes] == ["replicas"]:
                reason = f"Scaling to {proposal.spec.replicas}."
                _announce(changed, Intent.RUN, Status.SCALING, reason)
            else:
                _announce(changed, Intent.RUN, Status.UPDATING, "Applying the new settings.")
    return _in_force(service)


def _run(service: Service, verb: str, status: Status, reason: str) -> Service:
    # Checked anew: other services may have taken the room, and a folder's files may have changed.
    model = planning.model_to_start(service)
    embedder = planning.embedder_of(service.workspace, service.spec, service)
    with _changing(service, must_be_unchanged=True) as changed:
        _adopt(changed, planning.plan(service.workspace, service.spec, model, service, embedder))
        changed.restarts += 1
        _announce(changed, Intent.RUN, status, reason)
        _audit(service, verb)
    return _in_force(service)


def _in_force(before: Service) -> Service:
    """Tells the routers now, or until the next pass they would serve what the change has ended."""
    changed = _reloaded(before)
    if before.spec.result_cache.enabled:
        snapshots.publish(changed)
    return changed


def _adopt(service: Service, plan: planning.Plan) -> None:
    if service.spec_document["result_cache"]["enabled"]:
        generations.begin(service)
    adopt(service, plan)


def _announce(service: Service, intent: Intent, status: Status, reason: str) -> None:
    service.intent, service.status, service.reason = intent, status, reason
    service.progress, service.stuck = None, False
    service.note(reason)


def _audit(service: Service, verb: str, detail: str = "") -> None:
    audit.record(f"service.{verb}", service.name, detail, service.workspace)


@contextmanager
def _changing(service: Service, must_be_unchanged: bool = False) -> Iterator[Service]:
    """The service as it is stored now, saved afterwards under a new generation."""
    with allocation.region_locked(service.workspace.region_id):
        stored = Service.objects.locked().filter(pk=service.pk).first()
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
