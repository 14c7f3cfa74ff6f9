"""Resource groups on a cluster: which nodes take their pods."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from django.db.models import QuerySet
from pydantic import Field, model_validator

from deployments.administration.kind import Kind, Name, Values
from deployments.administration.resource_groups import GroupShare, require_room_kept, shares_of
from deployments.errors import Refused
from deployments.fit.resources import Amount
from deployments.ledger import Ledger
from deployments.models import Region, ResourceGroup
from deployments.runtimes.kubernetes.syntax import GpuResource, LabelKey, LabelValue
from deployments.spec.fields import Section, Size, at_least
from deployments.units import GIB, write_size


class Toleration(Section):
    key: LabelKey | None = None
    operator: Literal["Equal", "Exists"] = "Equal"
    value: LabelValue = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None

    @model_validator(mode="after")
    def _suits_its_operator(self) -> Self:
        if self.operator == "Exists" and self.value:
            raise ValueError("Operator Exists takes any value, so give none.")
        if self.operator == "Equal" and not self.key:
            raise ValueError("Give the taint's key, or operator Exists to tolerate every taint.")
        return self


class ClusterGroupSettings(Section):
    name: Name = Field(description="As a spec's resource_group gives it.")
    node_selector: dict[LabelKey, LabelValue] = Field(
        {}, max_length=32, description="Labels that a node must have. With none, any node will do."
    )
    tolerations: tuple[Toleration, ...] = Field(
        (), max_length=32, description="The taints that its pods put up with, as in a pod's spec."
    )
    gpu_resource: GpuResource = Field(
        ResourceGroup.NVIDIA_GPU, description="The name under which its nodes offer GPUs."
    )
    gpu_memory: Annotated[Size, at_least(GIB)] | None = Field(
        None, description="Of one GPU. Left out, the nodes' label nvidia.com/gpu.memory says."
    )
    cpu_only: bool = Field(False, description="Its pods use no GPU, even where there is one.")


class ShownClusterGroup(ClusterGroupSettings):
    nodes: int = Field(description="How many can take its pods.")
    total: GroupShare
    free: GroupShare


class ClusterGroups(Kind[Region, ResourceGroup, ClusterGroupSettings]):
    noun, settings, shown = "resource group", ClusterGroupSettings, ShownClusterGroup

    def rows(self) -> QuerySet[ResourceGroup]:
        return self.parent.resource_groups.all()

    def values(self, row: ResourceGroup) -> Values:
        return {
            "name": row.name,
            "node_selector": row.node_selector,
            "tolerations": row.tolerations,
            "gpu_resource": row.gpu_resource,
            "gpu_memory": write_size(row.gpu_memory) if row.gpu_memory else None,
            "cpu_only": row.gpus == [],
        }

    def described(self, rows: Iterable[ResourceGroup]) -> list[Values]:
        ledger = Ledger(self.parent)
        return [
            self.values(row) | {"nodes": room.capacity.nodes} | shares_of(room)
            for row, room in ((row, ledger.room(row)) for row in rows)
        ]

    def _new(self, settings: ClusterGroupSettings) -> ResourceGroup:
        return ResourceGroup(region=self.parent, name=settings.name)

    def _store(self, row: ResourceGroup, settings: ClusterGroupSettings) -> None:
        ledger = Ledger(self.parent)
        before, taken, values = ledger.room(row), ledger.taken[row.pk], self.values(row)
        row.node_selector = settings.node_selector
        row.tolerations = [each.model_dump(exclude_defaults=True) for each in settings.tolerations]
        row.gpu_resource, row.gpu_memory = settings.gpu_resource, settings.gpu_memory
        row.gpus = [] if settings.cpu_only else None
        row.save()
        if taken == Amount():
            return
        try:
            require_room_kept(row, before, Ledger(self.parent).room(row), bool(taken.gpus))
        except Refused as refusal:
            changed = (field for field, value in self.values(row).items() if value != values[field])
            raise Refused.field(next(changed, "name"), str(refusal)) from None
