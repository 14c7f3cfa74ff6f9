"""Resource groups. No change may take from a running service what it has been given."""

import re
from collections.abc import Iterable, Set
from itertools import groupby
from typing import Annotated

from django.db.models import QuerySet
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from deployments.administration.kind import Kind, Name, Values
from deployments.errors import Conflict, Refused
from deployments.fit.resources import Room
from deployments.ledger import Ledger, live_pods
from deployments.models import Region, ResourceGroup, Role
from deployments.spec.fields import Section, Size, Text, at_least
from deployments.units import GIB, show_size, write_size


def read_cores(text: str) -> list[int]:
    cores: set[int] = set()
    for part in re.split(r"[\s,]+", re.sub(r"\s*[-–]\s*", "-", text).strip(", ")):
        span = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", part)
        if not span or int(span[1]) > int(span[2] or span[1]):
            raise ValueError("Give the cores' numbers and ranges, such as 0-7,12.")
        cores.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return sorted(cores)


def write_cores(cores: Iterable[int]) -> str:
    runs = groupby(enumerate(sorted(cores)), lambda pair: pair[1] - pair[0])
    spans = ([core for _, core in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def _not_a_count(typed: object) -> object:
    if isinstance(typed, int):
        raise ValueError('Say which cores, not how many: "0-7".')
    return ",".join(map(str, typed)) if isinstance(typed, list) else typed


Cores = Annotated[
    Text, BeforeValidator(_not_a_count), AfterValidator(lambda text: write_cores(read_cores(text)))
]


class ResourceGroupSettings(Section):
    name: Name = Field(description="As a spec's resource_group gives it.")
    memory: Annotated[Size, at_least(GIB)] | None = Field(
        None, description="RAM for this group alone. Left out, it shares what no group has taken."
    )
    cores: Cores | None = Field(
        None, description="Which cores its pods may use, such as 0-7,12. Groups may share them."
    )
    gpus: tuple[Text, ...] = Field(
        (),
        max_length=64,
        description="GPUs for this group alone. With none, it shares those that no group has.",
    )
    cpu_only: bool = Field(False, description="Its pods use no GPU, even where there is one.")


class GroupShare(BaseModel):
    memory: int = Field(description="In bytes.")
    gpus: int


class ShownResourceGroup(ResourceGroupSettings):
    total: GroupShare
    free: GroupShare


class ResourceGroups(Kind[Region, ResourceGroup, ResourceGroupSettings]):
    noun, settings, shown = "resource group", ResourceGroupSettings, ShownResourceGroup

    def rows(self) -> QuerySet[ResourceGroup]:
        return self.parent.resource_groups.all()

    def values(self, row: ResourceGroup) -> Values:
        return {
            "name": row.name,
            "memory": write_size(row.memory) if row.memory else None,
            "cores": write_cores(row.cores) if row.cores else None,
            "gpus": row.gpus or [],
            "cpu_only": row.gpus == [],
        }

    def described(self, rows: Iterable[ResourceGroup]) -> list[Values]:
        ledger = Ledger(self.parent)
        return [self.values(row) | shares_of(ledger.room(row)) for row in rows]

    def _new(self, settings: ResourceGroupSettings) -> ResourceGroup:
        return ResourceGroup(region=self.parent, name=settings.name)

    def _store(self, row: ResourceGroup, settings: ResourceGroupSettings) -> None:
        before = Ledger(self.parent)
        if settings.cpu_only and settings.gpus:
            raise Refused.field("cpu_only", "A group without GPUs cannot have GPUs of its own.")
        _require_available(before, row, settings)
        row.memory = settings.memory
        row.cores = read_cores(settings.cores) if settings.cores else None
        row.gpus = [] if settings.cpu_only else sorted(set(settings.gpus)) or None
        row.save()
        _require_nothing_lost(before, Ledger(self.parent))

    def _remove(self, row: ResourceGroup) -> None:
        before = Ledger(self.parent)
        row.delete()
        try:  # its GPUs become shared ones, and may be smaller than the others
            _require_nothing_lost(before, Ledger(self.parent))
        except Refused as refusal:
            raise Conflict(str(refusal)) from None


def shares_of(room: Room) -> Values:
    return {
        "total": {"memory": room.capacity.memory, "gpus": len(room.capacity.gpus)},
        "free": {"memory": room.memory, "gpus": room.gpus},
    }


def _require_available(ledger: Ledger, row: ResourceGroup, wanted: ResourceGroupSettings) -> None:
    others = [group for group in ledger.groups if group != row]
    left = max(0, ledger.whole.memory - sum(group.memory or 0 for group in others))
    if (wanted.memory or 0) > max(left, row.memory or 0):
        raise Refused.field(
            "memory",
            f"The region has {show_size(ledger.whole.memory)}, of which other groups leave "
            f"{show_size(left)}.",
        )
    if wanted.cores and not set(read_cores(wanted.cores)) <= set(ledger.whole.cores):
        raise Refused.field("cores", f"The region has cores {write_cores(ledger.whole.cores)}.")
    known = [gpu.uuid for gpu in ledger.whole.gpus]
    for uuid in wanted.gpus:
        if uuid not in known:
            advice = f"Choose from: {', '.join(known)}." if known else "It has none."
            raise Refused.field("gpus", f"The region has no GPU {uuid}. {advice}")
        if owner := next((group for group in others if uuid in (group.gpus or ())), None):
            raise Refused.field("gpus", f"{uuid} belongs to resource group {owner}.")


def _require_nothing_lost(before: Ledger, after: Ledger) -> None:
    earlier = {group.pk: before.room(group) for group in before.groups}
    for group in after.groups:
        if not (old := earlier.get(group.pk)):
            continue
        new = after.room(group)
        require_room_kept(group, old, new, uses_gpus=bool(after.taken[group.pk].gpus))
        lost: dict[str, Set[object]] = {
            "cores": set(old.capacity.cores) - set(new.capacity.cores),
            "gpus": {g.uuid for g in old.capacity.gpus} - {g.uuid for g in new.capacity.gpus},
        }
        pods = live_pods().filter(role=Role.INFERENCE, service__resource_group=group)
        for field, devices in lost.items():
            for pod, held in pods.values_list("name", field) if devices else ():
                if used := ", ".join(str(device) for device in held if device in devices):
                    raise Refused.field(field, f"Pod {pod} uses {used}. Stop its service first.")


def require_room_kept(group: ResourceGroup, old: Room, new: Room, uses_gpus: bool) -> None:
    """A shortage that there already was may stay, so that it can be mended step by step."""
    theirs = f"Services that run in resource group {group}"
    if new.taken.memory - new.capacity.memory > max(0, old.taken.memory - old.capacity.memory):
        raise Refused.field(
            "memory",
            f"{theirs} would have {show_size(new.capacity.memory)}, of which "
            f"{show_size(new.taken.memory)} is reserved. Stop some first.",
        )
    gpus = len(new.capacity.gpus)
    if new.taken.gpus - gpus > max(0, old.taken.gpus - len(old.capacity.gpus)):
        raise Refused.field(
            "gpus",
            f"{theirs} would have {gpus} of the {new.taken.gpus} GPUs that are reserved. "
            "Stop some first.",
        )
    if uses_gpus and new.gpu_memory < old.gpu_memory:
        raise Refused.field(
            "gpus",
            f"{theirs} are sized for GPUs of {show_size(old.gpu_memory)}, and could be given "
            f"one of {show_size(new.gpu_memory)}. Stop them first.",
        )
