"""VPCs, their vSwitches, and the security groups that routers enforce."""

from collections.abc import Iterable
from ipaddress import IPv4Network, ip_address, ip_network
from typing import Annotated

from django.conf import settings as django_settings
from django.db.models import QuerySet
from pydantic import AfterValidator, Field

from deployments import snapshots
from deployments.administration.kind import Kind, Name
from deployments.allocation import KEPT_ADDRESSES
from deployments.errors import Refused, SetupError
from deployments.ledger import live_pods
from deployments.models import Region, Role, SecurityGroup, Service, Vpc, VSwitch
from deployments.spec.addresses import read_range
from deployments.spec.fields import AnyCase, Section, Text

_LOOPBACK = IPv4Network("127.0.0.0/8")
_SYSTEMS = IPv4Network("127.0.0.0/16")  # localhost, and resolvers such as 127.0.0.53
_LONGEST_PREFIX = 28  # leaves five addresses, which one small service needs


def _check_range(text: str) -> str:
    network = ip_network(read_range(text, "Write one as 127.40.0.0/22."))
    if network.version != 4 or network.prefixlen > _LONGEST_PREFIX:
        raise ValueError(f"Give an IPv4 range of at least 16 addresses (/{_LONGEST_PREFIX}).")
    return str(network)


def _check_source(text: str) -> str:
    if text in (SecurityGroup.MACHINE, SecurityGroup.VPC):
        return text
    return read_range(text, "Give an address, a range such as 10.0.0.0/8, machine or vpc.")


Range = Annotated[Text, AfterValidator(_check_range)]


class VpcSettings(Section):
    name: Name = Field(description="As a spec's network.vpc gives it.")
    cidr: Range = Field(description="On this machine: inside 127.0.0.0/8, and not 127.0.x.x.")


class VSwitchSettings(Section):
    name: Name = Field(description="As a spec's network.vswitch gives it.")
    cidr: Range = Field(
        description="Inside the VPC. A service takes an address for its endpoint and each part."
    )


class SecurityGroupSettings(Section):
    name: Name = Field(description="As a spec's network.security_group gives it.")
    sources: tuple[Annotated[Text, AnyCase, AfterValidator(_check_source)], ...] = Field(
        (),
        max_length=1024,
        description="Who may call: addresses, ranges, machine (on a cluster, its nodes) or vpc.",
    )


class Vpcs(Kind[Region, Vpc, VpcSettings]):
    noun, settings, shown = "VPC", VpcSettings, VpcSettings

    def rows(self) -> QuerySet[Vpc]:
        return self.parent.vpcs.all()

    def _new(self, settings: VpcSettings) -> Vpc:
        return Vpc(region=self.parent, name=settings.name)

    def _store(self, row: Vpc, settings: VpcSettings) -> None:
        if row.cidr == settings.cidr:
            return
        network = IPv4Network(settings.cidr)
        if row.pk:
            _require_unused(Service.objects.filter(vswitch__vpc=row))
            for vswitch in row.vswitches.all():
                if not IPv4Network(vswitch.cidr).subnet_of(network):
                    raise _refused(f"vSwitch {vswitch} ({vswitch.cidr}) would lie outside it.")
        _require_usable(network, row, self.rows())
        row.cidr = settings.cidr
        row.save()


class VSwitches(Kind[Vpc, VSwitch, VSwitchSettings]):
    noun, settings, shown = "vSwitch", VSwitchSettings, VSwitchSettings

    def rows(self) -> QuerySet[VSwitch]:
        return self.parent.vswitches.all()

    def _new(self, settings: VSwitchSettings) -> VSwitch:
        return VSwitch(vpc=self.parent, name=settings.name)

    def _store(self, row: VSwitch, settings: VSwitchSettings) -> None:
        if row.cidr == settings.cidr:
            return
        if row.pk:
            _require_unused(row.services.all())
        network = IPv4Network(settings.cidr)
        # Read again: its range may have changed before the lock was taken.
        vpc = Vpc.objects.filter(pk=self.parent.pk).first() or self.parent
        if not network.subnet_of(IPv4Network(vpc.cidr)):
            raise _refused(f"Choose a range inside VPC {vpc}, which is {vpc.cidr}.")
        _require_usable(network, row, self.rows())
        row.cidr = settings.cidr
        row.save()

    def _subject(self, row: VSwitch) -> str:
        return f"{self.parent}/{row}"


class SecurityGroups(Kind[Vpc, SecurityGroup, SecurityGroupSettings]):
    noun, settings, shown = "security group", SecurityGroupSettings, SecurityGroupSettings

    def rows(self) -> QuerySet[SecurityGroup]:
        return self.parent.security_groups.all()

    def change(self, row: SecurityGroup, patch: object) -> SecurityGroup:
        """In force on every running router by the time this returns. Others read it at start."""
        row = super().change(row, patch)
        routers = live_pods().filter(role=Role.ROUTER)
        untold = []
        for service in row.services.filter(pk__in=routers.values("service")):
            try:
                snapshots.publish(service)
            except Service.DoesNotExist:  # deleted meanwhile
                continue
            except OSError as error:
                untold.append(f"{service} ({error.strerror})")
            except SetupError as error:
                untold.append(f"{service} ({str(error).rstrip('.')})")
        if untold:
            raise SetupError(
                f"The change is saved, but the routers of {', '.join(untold)} cannot be told. "
                "They keep the former sources until that is mended."
            )
        return row

    def _new(self, settings: SecurityGroupSettings) -> SecurityGroup:
        return SecurityGroup(vpc=self.parent, name=settings.name)

    def _store(self, row: SecurityGroup, settings: SecurityGroupSettings) -> None:
        row.sources = list(dict.fromkeys(settings.sources))
        row.save()

    def _subject(self, row: SecurityGroup) -> str:
        return f"{self.parent}/{row}"


def _require_unused(services: QuerySet[Service]) -> None:
    if name := services.values_list("name", flat=True).first():
        raise _refused(f"Service {name} has addresses in the present range, so it cannot change.")


def _require_usable(
    network: IPv4Network, row: Vpc | VSwitch, siblings: Iterable[Vpc | VSwitch]
) -> None:
    if not network.subnet_of(_LOOPBACK) or network.overlaps(_SYSTEMS):
        raise _refused(
            f"On this machine a range must lie inside {_LOOPBACK} and clear of {_SYSTEMS}, "
            "as 127.40.0.0/22 does."
        )
    for other in siblings:
        if other != row and network.overlaps(IPv4Network(other.cidr)):
            raise _refused(f"This overlaps {other._meta.verbose_name} {other} ({other.cidr}).")
    own = ip_address(django_settings.HOME.control_address)
    if own in network and int(own) - int(network.network_address) > KEPT_ADDRESSES:
        raise _refused(f"Keepwarm itself listens on {own}. Choose a range without it.")


def _refused(message: str) -> Refused:
    return Refused.field("cidr", message)
