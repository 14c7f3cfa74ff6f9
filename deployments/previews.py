"""A dry run: what carrying out a proposal would do. Changes nothing."""

from dataclasses import dataclass
from typing import Literal

from deployments import configs, planning
from deployments.adoption import adopt
from deployments.errors import Conflict, Refused
from deployments.fit.check import Fit
from deployments.models import Intent, Role, Service
from deployments.models.revisions import Change
from deployments.proposals import Proposal
from deployments.revisions import changes_between

Effect = Literal["create", "update", "none"]


@dataclass(frozen=True)
class Preview:
    effect: Effect
    changes: list[Change]
    fit: Fit
    problem: str | None = None  # why it would be refused
    replaced: tuple[Role, ...] = ()  # the parts whose running processes would be replaced

    @property
    def replaces_pods(self) -> bool:
        return Role.INFERENCE in self.replaced

    @property
    def other_replaced(self) -> list[str]:
        return [str(role.label) for role in self.replaced if role != Role.INFERENCE]

    @property
    def interrupts(self) -> bool:
        """The only pod would have to stop before its successor can start."""
        return self.replaces_pods and self.fit.spec.replicas == 1 and not self.fit.has_room_to_roll


def preview(proposal: Proposal) -> Preview:
    service = proposal.service
    if service and proposal.changes_nothing:
        return Preview("none", [], planning.present_fit(service))
    plan = proposal.plan()
    effect: Effect = "update" if service else "create"
    changes = changes_between(service.spec if service else None, plan.fit.spec)
    trial = _copy_of(service) if service else Service(workspace=proposal.workspace)
    try:
        adopt(trial, plan)
    except Refused as refusal:
        return Preview(effect, changes, plan.fit, str(refusal))
    return Preview(effect, changes, plan.fit, None, _replaced(service, trial) if service else ())


def _copy_of(service: Service) -> Service:
    if not (copy := Service.objects.filter(pk=service.pk).first()):
        raise Conflict(f"{service.name} has been deleted.")
    return copy


def _replaced(before: Service, after: Service) -> tuple[Role, ...]:
    return tuple(
        role
        for role in Role
        if before.intent == Intent.RUN
        and configs.replicas(before, role)
        and configs.replicas(after, role)
        and configs.fingerprint(before, role) != configs.fingerprint(after, role)
    )
