"""Who really calls, when proxies stand in between. The console uses this too."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

Address = IPv4Address | IPv6Address

# Some proxies add the caller's port.
_WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([^:]*):\d+")


class Ranges:
    def __init__(self, cidrs: Iterable[str]) -> None:
        self._networks = [ip_network(cidr, strict=False) for cidr in cidrs]

    def __contains__(self, address: Address) -> bool:
        return any(address in network for network in self._networks)


def caller_of(peer: str, forwarded_for: str, proxies: Ranges) -> Address | None:
    """None if a trusted proxy names something that is no address.

    Each proxy appends its own peer to X-Forwarded-For. So it is read from the right, and only as
    far as the first stranger, who may have made up all the rest.
    """
    hops = forwarded_for.split(",") if forwarded_for else []
    caller = _address(peer)
    while hops and caller and caller in proxies:
        caller = _address(hops.pop().strip())
    return caller


def _address(text: str) -> Address | None:
    with_port = _WITH_PORT.fullmatch(text)
    try:
        address = ip_address((with_port[1] or with_port[2] or "") if with_port else text)
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        return address.ipv4_mapped or IPv6Address(address.packed)  # less its %scope
    return address
