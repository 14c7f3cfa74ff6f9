"""What the nodes of a cluster offer a resource group."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from django.db import transaction

from deployments.fit.resources import Amount, Capacity, Gpu, Node, Room
from deployments.models import Region, ResourceGroup, Service
from deployments.runtimes.interface import RegionTrouble
from deployments.runtimes.kubernetes.settings import settings_of
from deployments.runtimes.kubernetes.survey import Host, Owner, Quantities, survey_of
from deployments.units import MIB

ZONE_LABEL = "topology.kubernetes.io/zone"


def capacity(group: ResourceGroup) -> Capacity:
    """Cores and GPUs are only counted: which ones a pod gets is for Kubernetes to say."""
    survey = survey_of(group.region)
    return capacity_of(hosts_for(group, survey.hosts), group, survey.trouble)


def room(
    group: ResourceGroup,
    zone: str,
    promised: Iterable[tuple[ResourceGroup, Amount]],
    but: Service | None,
) -> Room:
    """`promised` is what each of the region's groups has given to services other than `but`."""
    survey = survey_of(group.region)
    hosts = hosts_for(group, survey.hosts, zone)
    namespaces = set(group.region.vpcs.values_list("namespace", flat=True))
    own = (but.vswitch.vpc.namespace, but.workspace.name, but.name) if but else None

    def is_ours(owner: Owner) -> bool:
        return owner[0] in namespaces and all(owner)

    def amount_of(requests: Iterable[Quantities]) -> Amount:
        total = sum(requests, Counter())
        return Amount(total["memory"], gpus=0 if group.gpus == [] else total[group.gpu_resource])

    def must_run_here(other: ResourceGroup) -> bool:
        theirs = {host.name for host in hosts_for(other, survey.hosts)}
        return theirs <= {host.name for host in hosts} if theirs else other == group

    requests = [pair for host in hosts for pair in host.requests.items() if pair[0] != own]
    foreign = amount_of(amounts for owner, amounts in requests if not is_ours(owner))
    placed = amount_of(amounts for owner, amounts in requests if is_ours(owner))
    # Promises also count the pods that are yet to be placed.
    coming = sum((amount for other, amount in promised if must_run_here(other)), Amount())
    return Room(
        capacity=capacity_of(hosts, group, survey.trouble),
        taken=foreign + (placed | coming),
        nodes=tuple(_node(host, group, own) for host in hosts),
        obstacle="" if hosts else survey.trouble or why_no_host(group, survey.hosts, zone),
    )


def node_addresses(region: Region) -> list[str]:
    return _network(region)["addresses"]


def pod_cidrs(region: Region) -> list[str]:
    """Empty if neither the region's settings nor the nodes name any."""
    if given := settings_of(region).pod_cidrs:
        return sorted(given)
    return _network(region)["pod_cidrs"]


def hosts_for(group: ResourceGroup, hosts: Iterable[Host], zone: str = "") -> list[Host]:
    """Those on which the scheduler would place the group's pods."""
    return [
        host
        for host in _selected(group, hosts)
        if not (host.is_cordoned or untolerated(host, group))
        and zone in ("", host.labels.get(ZONE_LABEL))
    ]


def why_no_host(group: ResourceGroup, hosts: Sequence[Host], zone: str = "") -> str:
    if not hosts:
        return "The cluster has no node."
    if usable := hosts_for(group, hosts):
        zones = ", ".join(sorted({host.labels.get(ZONE_LABEL, "") for host in usable} - {""}))
        theirs = f"Its nodes are in {zones}." if zones else f"None has the label {ZONE_LABEL}."
        return f"Resource group {group} has no node in zone {zone}. {theirs}"
    if not (selected := _selected(group, hosts)):
        labels = ", ".join(f"{key}={value}" for key, value in group.node_selector.items())
        return f"No node has {labels}, which resource group {group} asks for."
    host = selected[0]
    fault = "is cordoned" if host.is_cordoned else f"has the taint {untolerated(host, group)}"
    return f"No node takes the pods of resource group {group}: {host.name} {fault}."


def untolerated(host: Host, group: ResourceGroup) -> str | None:
    """The first such taint, as kubectl writes it."""
    for taint in host.taints:
        if not any(_tolerates(toleration, taint) for toleration in group.tolerations):
            value = f"={taint['value']}" if taint.get("value") else ""
            return f"{taint['key']}{value}:{taint['effect']}"
    return None


def capacity_of(hosts: Sequence[Host], group: ResourceGroup, trouble: str = "") -> Capacity:
    memory = sum(host.allocatable["memory"] for host in hosts)
    return Capacity(
        cores=tuple(range(sum(map(_cores, hosts)))),
        memory=memory,
        shared_memory=memory,
        gpus=tuple(gpu for host in hosts for gpu in _gpus(host, group)),
        nodes=len(hosts),
        trouble=trouble,
    )


def _network(region: Region) -> dict[str, list[str]]:
    """Never empty for want of an answer, or a security group would shut its callers out."""
    survey = survey_of(region)
    if survey.trouble and not survey.hosts:
        if not region.last_seen_network:
            raise RegionTrouble(survey.trouble, is_refusal=False)
        return dict(region.last_seen_network)
    network = {
        "addresses": sorted({address for host in survey.hosts for address in host.addresses}),
        "pod_cidrs": sorted({cidr for host in survey.hosts for cidr in host.pod_cidrs}),
    }
    if network != region.last_seen_network:
        region.last_seen_network = network
        # Not under a service's lock, which an edit takes after the region's.
        stored = Region.objects.filter(pk=region.pk)
        transaction.on_commit(lambda: stored.update(last_seen_network=network), robust=True)
    return network


def _selected(group: ResourceGroup, hosts: Iterable[Host]) -> list[Host]:
    return [host for host in hosts if group.node_selector.items() <= host.labels.items()]


def _tolerates(toleration: Mapping[str, str], taint: Mapping[str, str]) -> bool:
    any_value = toleration.get("operator") == "Exists"
    return all(toleration.get(part, taint[part]) == taint[part] for part in ("key", "effect")) and (
        any_value or toleration.get("value", "") == taint.get("value", "")
    )


def _node(host: Host, group: ResourceGroup, own: Owner | None) -> Node:
    others = (amounts for owner, amounts in host.requests.items() if owner != own)
    free = host.allocatable - sum(others, Counter())
    return Node(host.name, _cores(host), free["cpu"], free["memory"], free[group.gpu_resource])


def _cores(host: Host) -> int:
    # The kubelet keeps a little for the system, so four cores come as 3920m.
    return -(-host.allocatable["cpu"] // 1000)


def _gpus(host: Host, group: ResourceGroup) -> list[Gpu]:
    """By the labels of NVIDIA's GPU feature discovery. Memory that is not known is 0."""
    resource = group.gpu_resource
    name = host.labels.get(f"{resource}.product", resource)
    mebibytes = host.labels.get(f"{resource}.memory", "")
    memory = group.gpu_memory or (int(mebibytes) * MIB if mebibytes.isdecimal() else 0)
    count = 0 if group.gpus == [] else host.allocatable[resource]
    return [Gpu(f"{host.name}/{number}", name, memory) for number in range(count)]
