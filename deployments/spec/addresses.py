"""Address ranges, as people type them."""

from ipaddress import ip_address, ip_network


def read_range(text: str, advice: str) -> str:
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        raise ValueError(f"{text!r} is no address range. {advice}") from None
    if ip_address(text.partition("/")[0]) != network.network_address:
        raise ValueError(f"{text} is not where a range begins. Did you mean {network}?")
    return str(network)
