"""Regions."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Annotated, Literal

from django.contrib.auth.models import User
from django.db.models import QuerySet
from pydantic import Field

from deployments.administration.kind import Kind, Name, Values
from deployments.errors import Refused
from deployments.fit.resources import Capacity
from deployments.ledger import whole_of
from deployments.models import Region, Workspace
from deployments.spec.fields import AnyCase, Section, text_up_to


class RegionSettings(Section):
    name: Name = Field(description="As it appears in addresses.")
    title: Annotated[str, text_up_to(80)] = Field(
        "This machine", description="As it appears in the console."
    )
    runtime: Annotated[Literal["local"], AnyCase] = Field(
        "local", description="What runs its services. Only one region can be this machine."
    )


class ShownRegion(RegionSettings):
    capacity: Capacity = Field(description="What there is to share out. Sizes are bytes.")


class Regions(Kind[User, Region, RegionSettings]):
    noun, settings, shown = "region", RegionSettings, ShownRegion
    fixed = ("name", "runtime")

    def rows(self) -> QuerySet[Region]:
        if self.parent.is_superuser:
            return Region.objects.all()
        return Region.objects.filter(
            pk__in=Workspace.objects.visible_to(self.parent).values("region")
        )

    def described(self, rows: Iterable[Region]) -> list[Values]:
        return [self.values(row) | {"capacity": asdict(whole_of(row))} for row in rows]

    def has_room(self) -> bool:
        return not Region.objects.filter(runtime=Region.LOCAL).exists()

    def _new(self, settings: RegionSettings) -> Region:
        if local := Region.objects.filter(runtime=Region.LOCAL).first():
            raise Refused.field(
                "runtime",
                f"This machine is already region {local}, and a second would hand out its memory "
                "again. To divide it, add resource groups.",
            )
        return Region(name=settings.name, runtime=settings.runtime)

    def _store(self, row: Region, settings: RegionSettings) -> None:
        row.title = settings.title
        row.save()
