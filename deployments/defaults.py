"""The places that a first start makes."""

from ipaddress import IPv4Network

from django.db import transaction

from deployments.models import Region, SecurityGroup, Workspace

DEFAULT = "default"


@transaction.atomic
def create_default_places(network: IPv4Network) -> None:
    if Region.objects.exists():
        return
    region = Region.objects.create(name="local", title="This machine", runtime="local")
    Workspace.objects.create(name=DEFAULT, region=region)
    region.resource_groups.create(name=DEFAULT)
    vpc = region.vpcs.create(name=DEFAULT, cidr=str(network))
    vpc.vswitches.create(name=DEFAULT, cidr=str(next(network.subnets())))
    vpc.security_groups.create(name=DEFAULT, sources=[SecurityGroup.MACHINE, SecurityGroup.VPC])
