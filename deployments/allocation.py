"""Hands out a region's memory, cores, GPUs and addresses. Call these inside `region_locked`."""

import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_network
from itertools import islice

from django.db import transaction

from deployments import configs
from deployments.errors import Refused
from deployments.fit.resources import Amount, Room
from deployments.fit.sizing import ROUTER_MEMORY, reservation
from deployments.models import Intent, Pod, Region, ResourceGroup, Role, Service, VSwitch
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
        runs = service.intent == Intent.RUN
        taken += held_by(service) | (
            reservation(service.spec, service.sizing) if runs else Amount()
        )
    return Room(runtime_of(group.region).capacity(group), taken)


def free_addresses(vswitch: VSwitch, wanted: int) -> list[str]:
    used = set(Pod.objects.filter(service__vswitch=vswitch).values_list("address", flat=True))
    used.update(*vswitch.services.values_list("address", "redis_address"))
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
    for port in _PUBLIC_PORTS:
        with suppress(OSError), socket.socket() as probe:
            if port not in used:
                probe.bind(("", port))
                return port
    raise Refused.field("network.public", "Every port for public endpoints is taken.")


def add_pod(service: Service, role: Role) -> Pod:
    pod = Pod(
        service=service,
        role=role,
        name=_free_name(service, role),
        generation=service.generation,
        fingerprint=configs.fingerprint(service, role),
    )
    if role == Role.REDIS:
        pod.address, pod.memory = service.redis_address, service.spec.redis.memory
    else:
        pod.address, pod.memory = free_addresses(service.vswitch, 1)[0], ROUTER_MEMORY
    if role == Role.INFERENCE:
        _assign_devices(pod)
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


def _free_name(service: Service, role: Role) -> str:
    if role == Role.REDIS:
        return f"{service.name}-redis"
    stem = service.name if role == Role.INFERENCE else f"{service.name}-router"
    names = service.pods.filter(role=role).values_list("name", flat=True)
    return f"{stem}-{max((int(name.rpartition('-')[2]) for name in names), default=0) + 1}"
