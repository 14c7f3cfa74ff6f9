"""Which source addresses may call a service. Its routers enforce them."""

from collections.abc import Iterable
from ipaddress import ip_network

from deployments import snapshots
from deployments.errors import Conflict, Refused
from deployments.models import SecurityGroup, Vpc


def create_group(vpc: Vpc, name: str, sources: Iterable[str]) -> SecurityGroup:
    group, created = vpc.security_groups.get_or_create(
        name=name.lower(), defaults={"sources": _checked(sources)}
    )
    if not created:
        raise Refused.field("name", f"VPC {vpc} already has a security group named {group}.")
    return group


def set_sources(group: SecurityGroup, sources: Iterable[str]) -> None:
    """In force on every running router by the time this returns."""
    group.sources = _checked(sources)
    group.save()
    for service in group.services.all():
        snapshots.publish(service)


def delete_group(group: SecurityGroup) -> None:
    if user := group.services.first():
        raise Conflict(f"Service {user} uses security group {group}.")
    group.delete()


def _checked(sources: Iterable[str]) -> list[str]:
    named = (SecurityGroup.MACHINE, SecurityGroup.VPC)
    try:
        return [source if source in named else str(ip_network(source)) for source in sources]
    except ValueError as error:
        advice = f"Give an address, a range such as 10.0.0.0/8, {' or '.join(named)}."
        raise Refused.field("sources", f"{error}. {advice}") from None
