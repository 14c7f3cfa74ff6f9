"""The spec that a request asks a service to have, with its models looked up. Changes nothing.

These may ask the hub, so call them outside a transaction. `actions.carry_out` takes a proposal,
and `previews.preview` says what that would do.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from deployments import planning
from deployments.errors import Conflict, Refused
from deployments.models import Intent, Revision, Service, Workspace
from deployments.spec import ServiceSpec, parse_spec
from deployments.weights.facts import ModelFacts


@dataclass(frozen=True)
class Proposal:
    workspace: Workspace
    service: Service | None  # None proposes a new one
    spec: ServiceSpec
    model: ModelFacts
    embedder: ModelFacts | None
    asked_revision: str
    verb: str  # for the audit log
    summary: str  # for the list of revisions

    @property
    def changes_nothing(self) -> bool:
        if not (service := self.service) or self.model.revision != service.model.revision:
            return False
        return self.spec.model_copy(update={"revision": service.spec.revision}) == service.spec

    def plan(self) -> planning.Plan:
        if not self.service:
            planning.require_free_name(self.workspace, self.spec.name)
        return planning.plan(self.workspace, self.spec, self.model, self.service, self.embedder)


def of_new(workspace: Workspace, document: object) -> Proposal:
    return _looked_up(workspace, None, planning.spec_of(document), "deploy", "Deployed")


def of_patch(service: Service, patch: object) -> Proposal:
    if not isinstance(patch, Mapping):
        raise Refused.field("spec", "Send a mapping of the fields to change.")
    spec = planning.patched(service.spec, patch)
    wording = ("scale", "Scaled") if patch.keys() == {"replicas"} else ("update", "Edited")
    proposal = _looked_up(service.workspace, service, spec, *wording)
    if (spec.model, spec.revision) == (service.spec.model, service.spec.revision):
        return replace(proposal, asked_revision=service.asked_revision)
    return proposal


def of_file(workspace: Workspace, document: object) -> Proposal:
    """Creates the service that the document names, or replaces its whole spec."""
    spec = planning.spec_of(document)
    asked = spec.revision or ""
    if service := workspace.services.filter(name=spec.name).first():
        _require_successor(service, spec)
        # Or the same file would restart the pods whenever the model's branch had moved.
        if (spec.model, asked) == (service.spec.model, service.asked_revision):
            spec = spec.model_copy(update={"revision": service.spec.revision})
    return replace(_looked_up(workspace, service, spec, "import", "Imported"), asked_revision=asked)


def of_revision(service: Service, revision: Revision) -> Proposal:
    _require_successor(service, revision.spec)
    workspace, spec = service.workspace, revision.spec
    then = Service(
        workspace=workspace,
        spec_document=revision.spec_document,
        model_document=revision.model_document,
        embedder_document=revision.embedder_document,
    )
    # A folder has no commits to return to, only its present files.
    pins = service if then.model.is_folder else then
    return Proposal(
        workspace=workspace,
        service=service,
        spec=spec,
        model=planning.model_of(workspace, spec, pins),
        embedder=planning.embedder_of(workspace, spec, then),
        asked_revision=revision.asked_revision,
        verb="rollback",
        summary=f"Rolled back to {revision}",
    )


def of_clone(original: Service, name: object) -> Proposal:
    return Proposal(
        workspace=original.workspace,
        service=None,
        spec=parse_spec(original.spec_document | {"name": name}),
        model=planning.model_to_start(original),
        embedder=planning.embedder_of(original.workspace, original.spec, original),
        asked_revision=original.asked_revision,
        verb="clone",
        summary=f"Cloned from {original.name}",
    )


def name_for_clone(original: Service) -> str:
    stem = f"{original.name[:30]}-copy"
    siblings = original.workspace.services.filter(name__startswith=stem)
    taken = set(siblings.values_list("name", flat=True))
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


def _looked_up(
    workspace: Workspace, service: Service | None, spec: ServiceSpec, verb: str, summary: str
) -> Proposal:
    model = planning.model_of(workspace, spec, service)
    embedder = planning.embedder_of(workspace, spec, service)
    return Proposal(workspace, service, spec, model, embedder, spec.revision or "", verb, summary)


def _require_successor(service: Service, spec: ServiceSpec) -> None:
    if service.intent == Intent.DELETE:
        raise Conflict(f"{service.name} is being deleted.")
    planning.successor(service.spec, spec)
