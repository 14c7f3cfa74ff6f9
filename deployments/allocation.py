"""Hands out a region's memory, cores, GPUs and addresses. Call these inside `region_locked`."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from ipaddress import ip_network
from itertools import islice

from django.db import transaction

from deployments import configs
from deployments.errors import Refused
from deployments.fit.resources import Amount, Room
from deployments.fit.sizing import ROUTER_MEMORY, size_embedder
from deployments.models import Intent, Pod, Region, ResourceGroup, Role, Service, VSwitch
from deployments.runtimes.local import machine
from deployments.runtimes.registry import runtime_of

_KEPT_ADDRESSES = 9  # the first few of a subnet, among them the home's own
_PUBLIC_PORTS = range(19000, 20000)


@contextmanager
def region_locked(region_id: int) -> Iterator[None]:
    with transaction.atomic():
        Region.objects.select_for_update().get(pk=region_id)
        yield


def held_by(service: Service) -> Amount:
    return sum((pod.amount for pod in service.pods.all()), Amount())


def room_in(group: ResourceGroup, but: Service | None = None) -> Room:
    """The group less what other services have, or have been promised."""
    taken = Amount()
    others = group.services.exclude(pk=but.pk) if but else group.services.all()
    for service in others.prefetch_related("pods"):
        promised = service.sizing.pod * service.spec.replicas + service.beside_pods
        taken += held_by(service) | (promised if service.intent == Intent.RUN else Amount())
    return Room(runtime_of(group.region).capacity(group), taken)


def room_for_pods(service: Service, pods: Sequence[Pod]) -> int:
    """How many inference pods would fit beside `pods`, which are all that the service has."""
    inference = sum((pod.amount for pod in pods if pod.role == Role.INFERENCE), Amount())
    others = sum((pod.amount for pod in pods if pod.role != Role.INFERENCE), Amount())
    room = room_in(service.resource_group, but=service)
    return room.after(inference + (others | service.beside_pods)).holds(service.sizing.pod)


def free_addresses(vswitch: VSwitch, wanted: int, besides: Iterable[str] = ()) -> list[str]:
    used = set(Pod.objects.filter(service__vswitch=vswitch).values_list("address", flat=True))
    used.update(besides, *vswitch.services.values_list("address", "redis_address"))
    used.update(*vswitch.services.values_list("shard_addresses", flat=True))
    hosts = islice(map(str, ip_network(vswitch.cidr).hosts()), _KEPT_ADDRESSES, None)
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


def _assign_devices(pod: Pod) -> None:
    service = pod.service
    group, amount = service.resource_group, service.sizing.pod
    capacity = runtime_of(group.region).capacity(group)
    in_region = Pod.objects.filter(service__resource_group__region=group.region)
    others = [other for other in in_region if not other.is_over]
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
    (address,) = free_addresses(service.vswitch, 1)
    if role == Role.EMBEDDER:
        return stem, address
    return f"{stem}-{max((int(n.rpartition('-')[2]) for n in names), default=0) + 1}", address
