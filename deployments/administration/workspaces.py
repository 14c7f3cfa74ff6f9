"""Workspaces with their quotas, and their members."""

from collections.abc import Iterable
from typing import Annotated, Literal

from django.contrib.auth.models import User
from django.db.models import QuerySet
from pydantic import BaseModel, Field

from deployments.administration.kind import Kind, Name, Values
from deployments.errors import Refused
from deployments.ledger import use_by_workspace
from deployments.models import Membership, Region, Service, Workspace
from deployments.planning import place_named
from deployments.spec.fields import AnyCase, Count, Section, Size, Text
from deployments.units import write_size

Limit = Annotated[Count, Field(ge=0, le=1_000_000)]


class WorkspaceSettings(Section):
    name: Name = Field(description="As it appears in the addresses of its services.")
    region: Name | None = Field(None, description="Where its services run.")
    max_services: Limit | None = Field(None, description="Stopped ones count too.")
    max_pods: Limit | None = Field(None, description="The replicas of its running services.")
    max_memory: Size | None = Field(
        None, description="The RAM that its running services reserve, with routers and Redis."
    )
    max_gpus: Limit | None = Field(None, description="The GPUs that its running services reserve.")


class WorkspaceUse(BaseModel):
    services: int
    pods: int
    memory: int = Field(description="In bytes.")
    gpus: int


class ShownWorkspace(WorkspaceSettings):
    use: WorkspaceUse


class Workspaces(Kind[User, Workspace, WorkspaceSettings]):
    noun, settings, shown = "workspace", WorkspaceSettings, ShownWorkspace
    fixed = ("name", "region")

    def rows(self) -> QuerySet[Workspace]:
        return Workspace.objects.visible_to(self.parent).select_related("region")

    def find(self, name: str) -> Workspace | None:
        return self.rows().filter(name=name).first()

    def values(self, row: Workspace) -> Values:
        memory = None if row.max_memory is None else write_size(row.max_memory)
        return super().values(row) | {"region": row.region.name, "max_memory": memory}

    def described(self, rows: Iterable[Workspace]) -> list[Values]:
        rows = list(rows)
        use = use_by_workspace(Service.objects.filter(workspace__in=rows))
        return [self.values(row) | {"use": use[row.pk]} for row in rows]

    def _new(self, settings: WorkspaceSettings) -> Workspace:
        first = Region.objects.order_by("pk").first()
        region = place_named(Region.objects, "region", settings.region or str(first or "region"))
        if region.is_cluster and not settings.name[-1].isalnum():  # it becomes a label's value
            raise Refused.field("name", "On a cluster, end it with a letter or a digit.")
        return Workspace(name=settings.name, region=region)

    def _store(self, row: Workspace, settings: WorkspaceSettings) -> None:
        row.max_services, row.max_pods = settings.max_services, settings.max_pods
        row.max_memory, row.max_gpus = settings.max_memory, settings.max_gpus
        row.save()

    def _workspace(self, row: Workspace) -> Workspace:
        return row


class MemberSettings(Section):
    name: Text = Field(description="The user name of someone who has an account.")
    role: Annotated[Literal["viewer", "developer", "admin"], AnyCase] = Field(
        "viewer",
        description="A viewer reads. A developer also changes services. "
        "An admin also manages members and secrets.",
    )


class Members(Kind[Workspace, Membership, MemberSettings]):
    noun, settings, shown = "member", MemberSettings, MemberSettings

    def rows(self) -> QuerySet[Membership]:
        return self.parent.memberships.select_related("user").order_by("user__username")

    def find(self, name: str) -> Membership | None:
        return self.rows().filter(user=user_named(name)).first()

    def values(self, row: Membership) -> Values:
        return {"name": self._name(row), "role": row.role}

    def _new(self, settings: MemberSettings) -> Membership:
        if not (user := user_named(settings.name)):
            raise Refused.field(
                "name", f"There is no user {settings.name}. An administrator adds accounts."
            )
        return Membership(workspace=self.parent, user=user)

    def _store(self, row: Membership, settings: MemberSettings) -> None:
        row.role = settings.role
        row.save()

    def _name(self, row: Membership) -> str:
        return row.user.username

    def _workspace(self, row: Membership) -> Workspace:
        return self.parent


def user_named(name: str) -> User | None:
    """In any case, unless an account has just this spelling."""
    users = User.objects.filter(username__iexact=name)
    return min(users, key=lambda user: user.username != name, default=None)
