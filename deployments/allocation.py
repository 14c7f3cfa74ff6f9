"""Hands out a region's memory, cores, GPUs and addresses. Call these inside `region_locked`."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from ipaddress import ip_network
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import QuerySet, StringAgg, TextField, Value
from django.db.models.functions import Cast

from deployments import configs
from deployments.errors import Refused
from deployments.fit.resources import Amount, Room
from deployments.fit.sizing import ROUTER_MEMORY, size_embedder
from deployments.ledger import Division, Ledger, live_pods
from deployments.models import Pod, Region, ResourceGroup, Role, Service, VSwitch
from deployments.runtimes.kubernetes.names import address_of
from deployments.runtimes.local import machine

KEPT_ADDRESSES = 9  # the first few of a subnet, among them the home's own
_PUBLIC_PORTS = range(19000, 20000)
_ADDRESS = re.compile(r"[\d.]+")


@contextmanager
def region_locked(region_id: int) -> Iterator[None]:
    with transaction.atomic():
        Region.objects.select_for_update().get(pk=region_id)
        yield


def room_in(
    group: ResourceGroup, but: Service | None = None, vswitch: VSwitch | None = None
) -> Room:
    """The group less what other services have, or have been promised."""
    ledger = Ledger(group.region, but)
    # As it is stored now: `group` may have been loaded before the region was locked.
    return ledger.room(
        next((stored for stored in ledger.groups if stored == group), group), vswitch
    )


def room_for_pods(service: Service, pods: Sequence[Pod]) -> int:
    """How many inference pods would fit beside `pods`, which are all that the service has."""
    inference = sum((pod.amount for pod in pods if pod.role == Role.INFERENCE), Amount())
    others = sum((pod.amount for pod in pods if pod.role != Role.INFERENCE), Amount())
    room = room_in(service.resource_group, but=service)
    pod, replicas = service.sizing.pod, service.spec.replicas
    if service.resource_group.region.is_cluster and (
        room.obstacle
        or room.capacity.trouble
        or room.after(service.beside_pods).holds(pod) < replicas
    ):
        # Nodes are unseen or cordoned, which retiring pods would not cure. Kubernetes will say so.
        return replicas
    placed = sum(each.role == Role.INFERENCE and each.amount != Amount() for each in pods)
    return room.after(inference + (others | service.beside_pods)).holds(pod, placed)


def free_addresses(vswitch: VSwitch, wanted: int, besides: Iterable[str] = ()) -> list[str]:
    used = {*besides, *_used_addresses(vswitch)}
    hosts = islice(map(str, ip_network(vswitch.cidr).hosts()), KEPT_ADDRESSES, None)
    free = list(islice((host for host in hosts if host not in used), wanted))
    if len(free) < wanted:
        raise Refused.field(
            "network.vswitch",
            f"Needs {wanted} addresses, and vSwitch {vswitch} ({vswitch.cidr}) has "
            f"{len(free)} left. Choose another, or delete a service.",
        )
    return free


def free_public_port() -> int:
    used = set(Service.objects.values_list("public_port", flat=True))
    # At random, since another home's stopped services hold ports that look free.
    for port in random.sample(_PUBLIC_PORTS, len(_PUBLIC_PORTS)):
        if port not in used and machine.is_port_free(port):
            return port
    raise Refused.field("network.public", "Every port for public endpoints is taken.")


def add_pod(service: Service, role: Role) -> Pod:
    pod = Pod(
        service=service,
        role=role,
        generation=service.generation,
        model=service.spec.model,
        fingerprint=configs.fingerprint(service, role),
    )
    pod.name, pod.address = _place(service, role)
    match role:
        case Role.INFERENCE:
            _assign_devices(pod)
        case Role.ROUTER:
            pod.memory = ROUTER_MEMORY
        case Role.REDIS:
            pod.memory = service.spec.redis.memory
        case Role.RESULTS:
            pod.memory = service.spec.result_cache.redis_memory
        case Role.EMBEDDER:
            assert service.embedder
            pod.model = service.spec.result_cache.embedder
            pod.memory = size_embedder(service.embedder).pod.memory
    pod.save()
    return pod


def _used_addresses(vswitch: VSwitch) -> list[str]:
    """As a few long texts, since SQLite waits for the interpreter at each row that it gives."""

    def joined(rows: QuerySet[Any], *fields: str) -> str:
        texts = {f"all_{name}": StringAgg(Cast(name, TextField()), Value(" ")) for name in fields}
        return " ".join(filter(None, rows.aggregate(**texts).values()))

    of_pods = joined(Pod.objects.filter(service__vswitch=vswitch), "address")
    of_services = joined(vswitch.services.all(), "address", "redis_address", "shard_addresses")
    return _ADDRESS.findall(f"{of_pods} {of_services}")


def _assign_devices(pod: Pod) -> None:
    service = pod.service
    group = ResourceGroup.objects.select_related("region").get(pk=service.resource_group_id)
    capacity, amount = Division(group.region).capacity(group), service.sizing.pod
    others = (
        live_pods()
        .filter(role=Role.INFERENCE, service__resource_group__region=group.region)
        .values_list("service_id", "fingerprint", "cores", "gpus", named=True)
    )
    uses = Counter(device for other in others for device in (*other.cores, *other.gpus))
    # Sharing with a pod that this update replaces lasts minutes; with any other, for good.
    lasting = Counter(
        core
        for other in others
        if other.service_id != service.pk or other.fingerprint == pod.fingerprint
        for core in other.cores
    )
    quietest = sorted(capacity.cores, key=lambda core: (lasting[core], uses[core]))
    pod.memory, pod.shared_memory = amount.memory, amount.shared_memory
    pod.cores = sorted(quietest[: amount.cores])
    pod.gpus = [gpu.uuid for gpu in capacity.gpus if not uses[gpu.uuid]][: amount.gpus]
    if len(pod.gpus) < amount.gpus:
        raise Refused.field("resource_group", f"The GPUs of resource group {group} are in use.")


def _place(service: Service, role: Role) -> tuple[str, str]:
    """A new pod's name and address. A Redis has a fixed one, which others are told in advance."""
    stem = service.name if role == Role.INFERENCE else f"{service.name}-{role}"
    if role == Role.REDIS:
        return stem, service.redis_address
    names = service.pods.filter(role=role).values_list("name", flat=True)
    if role == Role.RESULTS:
        shards = ((f"{stem}-{n}", at) for n, at in enumerate(service.shard_addresses, 1))
        return next(shard for shard in shards if shard[0] not in names)
    name = stem
    if role != Role.EMBEDDER:
        name += f"-{max((int(n.rpartition('-')[2]) for n in names), default=0) + 1}"
    if service.resource_group.region.is_cluster:
        return name, address_of(service, name)
    return name, free_addresses(service.vswitch, 1)[0]
