"""The places that a first start, or a new region, makes."""

from ipaddress import IPv4Network

from django.db import transaction

from deployments.models import Region, SecurityGroup, Workspace

DEFAULT = "default"


@transaction.atomic
def create_default_places(network: IPv4Network) -> None:
    if Region.objects.exists():
        return
    region = Region.objects.create(name="local", title="This machine", runtime=Region.LOCAL)
    Workspace.objects.create(name=DEFAULT, region=region)
    furnish(region, network=network)


def furnish(region: Region, namespace: str = "", network: IPv4Network | None = None) -> None:
    """Gives it the places that a spec means when it names none."""
    region.resource_groups.create(name=DEFAULT)
    vpc = region.vpcs.create(name=DEFAULT, cidr=str(network or ""), namespace=namespace)
    vpc.vswitches.create(name=DEFAULT, cidr=str(next(network.subnets())) if network else "")
    vpc.security_groups.create(name=DEFAULT, sources=[SecurityGroup.MACHINE, SecurityGroup.VPC])
