"""Networks on a cluster, where a VPC is a namespace and a vSwitch a zone."""

from django.db.models import QuerySet
from pydantic import Field

from deployments.administration.kind import Kind, Name
from deployments.errors import Refused
from deployments.models import Region, Service, Vpc, VSwitch
from deployments.runtimes.kubernetes.connection import server_of
from deployments.runtimes.kubernetes.syntax import Namespace, Zone
from deployments.spec.fields import Section


class ClusterVpcSettings(Section):
    name: Name = Field(description="As a spec's network.vpc gives it.")
    namespace: Namespace = Field(
        description="Where its services run. The region's check shows how to make it."
    )


class ClusterVSwitchSettings(Section):
    name: Name = Field(description="As a spec's network.vswitch gives it.")
    zone: Zone | None = Field(
        None, description="Its pods run only on nodes with this topology.kubernetes.io/zone."
    )


class ClusterVpcs(Kind[Region, Vpc, ClusterVpcSettings]):
    noun, settings, shown = "VPC", ClusterVpcSettings, ClusterVpcSettings

    def rows(self) -> QuerySet[Vpc]:
        return self.parent.vpcs.all()

    def _new(self, settings: ClusterVpcSettings) -> Vpc:
        return Vpc(region=self.parent, name=settings.name)

    def _store(self, row: Vpc, settings: ClusterVpcSettings) -> None:
        if row.namespace == settings.namespace:
            return
        if row.pk:
            _require_unused(Service.objects.filter(vswitch__vpc=row), "namespace")
        require_free_namespace(self.parent, settings.namespace)
        row.namespace = settings.namespace
        row.save()


class ClusterVSwitches(Kind[Vpc, VSwitch, ClusterVSwitchSettings]):
    noun, settings, shown = "vSwitch", ClusterVSwitchSettings, ClusterVSwitchSettings

    def rows(self) -> QuerySet[VSwitch]:
        return self.parent.vswitches.all()

    def values(self, row: VSwitch) -> dict[str, str | None]:
        return {"name": row.name, "zone": row.zone or None}

    def _new(self, settings: ClusterVSwitchSettings) -> VSwitch:
        return VSwitch(vpc=self.parent, name=settings.name)

    def _store(self, row: VSwitch, settings: ClusterVSwitchSettings) -> None:
        zone = settings.zone or ""
        if row.pk and row.zone != zone:
            _require_unused(row.services.all(), "zone")
        row.zone = zone
        row.save()

    def _subject(self, row: VSwitch) -> str:
        return f"{self.parent}/{row}"


def require_free_namespace(region: Region, namespace: str) -> None:
    """Two VPCs in one namespace would be open to each other."""
    for other in Vpc.objects.filter(namespace=namespace).select_related("region"):
        if server_of(other.region) == server_of(region):
            raise Refused.field(
                "namespace",
                f"Namespace {namespace} is already VPC {other} of region {other.region}.",
            )


def _require_unused(services: QuerySet[Service], field: str) -> None:
    if name := services.values_list("name", flat=True).first():
        raise Refused.field(field, f"Service {name} is in this {field}, so it cannot change.")
