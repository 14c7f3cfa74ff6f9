"""Regions: this machine, and Kubernetes clusters."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Annotated, Literal

from django.conf import settings as django_settings
from django.contrib.auth.models import User
from django.db.models import QuerySet
from pydantic import Field, StringConstraints

from deployments.administration.cluster_networks import require_free_namespace
from deployments.administration.kind import Kind, Name, Values, users_of
from deployments.defaults import furnish
from deployments.errors import Refused
from deployments.fit.resources import Capacity
from deployments.ledger import whole_of
from deployments.models import Region, SecurityGroup, Service, VSwitch, Workspace
from deployments.runtimes.kubernetes import connection
from deployments.runtimes.kubernetes.kubeconfig import Credentials, read_kubeconfig
from deployments.runtimes.kubernetes.settings import ClusterSettings
from deployments.runtimes.kubernetes.syntax import Namespace
from deployments.spec.fields import AnyCase, Section, text_up_to

USUAL_NAMESPACE = "keepwarm"

_OF_CLUSTERS = ("kubeconfig", "namespace", "settings")


class _RegionFields(Section):
    name: Name = Field(description="As it appears in addresses.")
    title: Annotated[str, text_up_to(80)] | None = Field(
        None, description="As it appears in the console."
    )
    runtime: Annotated[Literal["local", "kubernetes"], AnyCase] = Field(
        "local", description="What runs its services. Only one region can be this machine."
    )
    settings: ClusterSettings | None = Field(
        None, description="A cluster's images, volumes and proxies. Only administrators see them."
    )


class RegionSettings(_RegionFields):
    kubeconfig: Annotated[str, StringConstraints(strip_whitespace=False)] | None = Field(
        None,
        repr=False,
        description="The file's content. It is stored encrypted, and never shown again. A console "
        "that runs in the cluster needs none, and uses its pod's account.",
    )
    namespace: Namespace | None = Field(
        None,
        description="For a new cluster's VPC default. Left out, the kubeconfig's, or keepwarm.",
    )


class ShownRegion(_RegionFields):
    server: str | None = Field(description="A cluster's API. Only administrators see it.")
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

    def values(self, row: Region) -> Values:
        settings = row.cluster_settings if self._shows_inside(row) else None
        return {"name": row.name, "title": row.title, "runtime": row.runtime, "settings": settings}

    def described(self, rows: Iterable[Region]) -> list[Values]:
        return [
            self.values(row)
            | {
                "server": connection.server_of(row) if self._shows_inside(row) else None,
                "capacity": asdict(whole_of(row)),
            }
            for row in rows
        ]

    def _shows_inside(self, row: Region) -> bool:
        return row.is_cluster and self.parent.is_superuser

    def _new(self, settings: RegionSettings) -> Region:
        if settings.runtime == Region.LOCAL and (reason := why_not_local()):
            raise Refused.field("runtime", f"{reason} For a cluster, give runtime kubernetes.")
        return Region(name=settings.name, runtime=settings.runtime)

    def _store(self, row: Region, settings: RegionSettings) -> None:
        row.title = settings.title or (row.name if row.is_cluster else "This machine")
        if not row.is_cluster:
            _store_local(row, settings)
            return
        credentials = read_kubeconfig(settings.kubeconfig) if settings.kubeconfig else None
        wanted = settings.settings or ClusterSettings()
        row.cluster_settings = wanted.model_dump(mode="json", exclude_defaults=True)
        if credentials:
            _require_same_cluster(row, credentials)
            connection.set_credentials(row, credentials)
        if not row.pk:
            _add_cluster(row, credentials, settings.namespace)
            return
        if settings.namespace:
            raise Refused.field("namespace", "Change it in the region's VPC instead.")
        row.save()
        if credentials:
            self._record("update", row, [f"a new kubeconfig, for {credentials.server}"])

    def _users(self, row: Region) -> str:
        return users_of(row, only=Workspace)

    def _remove(self, row: Region) -> None:
        for model in (VSwitch, SecurityGroup):
            model.objects.filter(vpc__region=row).delete()
        row.vpcs.all().delete()
        row.resource_groups.all().delete()
        row.delete()


def why_not_local() -> str | None:
    """What keeps this machine from being added as a region."""
    if not django_settings.HOME.has_folder:
        return "This console has no machine of its own to run services on."
    if local := Region.objects.filter(runtime=Region.LOCAL).first():
        return f"This machine is already region {local}. To divide it, add resource groups."
    return None


def _store_local(row: Region, settings: RegionSettings) -> None:
    if given := [field for field in _OF_CLUSTERS if getattr(settings, field)]:
        raise Refused({field: ["This is for runtime kubernetes."] for field in given})
    is_new = not row.pk
    row.save()
    if is_new:
        furnish(row, network=django_settings.HOME.network)


def _require_same_cluster(row: Region, credentials: Credentials) -> None:
    """Or the services' pods would run on in the former one, with no way to stop them."""
    has_services = row.pk and Service.objects.filter(workspace__region=row).exists()
    if has_services and connection.is_another_cluster(row, credentials):
        raise Refused.field(
            "kubeconfig",
            f"This is for another cluster, and region {row} has services at "
            f"{connection.server_of(row)}. Add it as a region of its own.",
        )


def _add_cluster(row: Region, credentials: Credentials | None, namespace: str | None) -> None:
    if not credentials and not connection.runs_in_a_pod():
        raise Refused.field("kubeconfig", "Give one, since this console runs in no cluster.")
    namespace = namespace or (credentials and credentials.namespace) or USUAL_NAMESPACE
    require_free_namespace(row, namespace)
    row.save()
    furnish(row, namespace)
