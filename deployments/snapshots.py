"""Tells a service's routers what the database says: first in a file, then by a push."""

import hashlib
import time

import msgspec
from django.db import transaction

from deployments.models import Pod, Role, SecurityGroup, Service, Status
from deployments.runtimes.registry import runtime_of
from router.client import RouterClient, RouterUnreachable
from router.config import PodAddress, ReplicaState, Snapshot, TenantKey


def publish(service: Service) -> dict[str, ReplicaState | None]:
    """The state of each router with the present snapshot in force; None if it did not answer."""
    snapshot = store(service)
    routers = service.pods.filter(role=Role.ROUTER).exclude(status=Status.STOPPED)
    return {pod.name: _push(pod, service.secret, snapshot) for pod in routers}


def store(service: Service, rewrite: bool = False) -> Snapshot:
    # The file is written under the lock, so that an older snapshot never replaces a newer one.
    with transaction.atomic():
        service = Service.objects.select_for_update().get(pk=service.pk)
        content = _content(service)
        digest = hashlib.sha256(msgspec.json.encode(content)).hexdigest()
        changed = digest != service.snapshot_digest
        if changed:
            # From the clock, so that versions still rise after a database is restored.
            service.snapshot_version = max(service.snapshot_version + 1, time.time_ns() // 10**6)
            service.snapshot_digest = digest
            service.save(update_fields=["snapshot_version", "snapshot_digest"])
        snapshot = msgspec.structs.replace(content, version=service.snapshot_version)
        if changed or rewrite:
            runtime = runtime_of(service.workspace.region)
            runtime.write_snapshot(service, msgspec.json.encode(snapshot))
    return snapshot


def _content(service: Service) -> Snapshot:
    spec = service.spec
    pods = service.pods.filter(role=Role.INFERENCE, has_served=True).exclude(status=Status.STOPPED)
    # While two models serve, neither id is accepted: the other model might answer for it.
    models = {pod.model for pod in pods if not pod.retiring_since} or {spec.model}
    return Snapshot(
        version=0,
        service=service.name,
        model_names=(service.name, *models) if len(models) == 1 else (service.name,),
        pods=tuple(
            PodAddress(name=pod.name, url=pod.url, draining=bool(pod.retiring_since))
            for pod in pods
        ),
        keys=tuple(TenantKey(digest=key.digest, tenant=key.tenant) for key in service.keys.all()),
        allowed_sources=_allowed_sources(service),
        media_domains=spec.router.media_domains,
        redis_url=service.redis_url if spec.context_cache.enabled else None,
        request_timeout_seconds=spec.router.request_timeout,
        max_retries=spec.router.max_retries,
    )


def _allowed_sources(service: Service) -> tuple[str, ...]:
    group = service.security_group
    named = {
        SecurityGroup.MACHINE: runtime_of(service.workspace.region).own_addresses(),
        SecurityGroup.VPC: [group.vpc.cidr],
    }
    return tuple(cidr for source in group.sources for cidr in named.get(source, [source]))


def _push(router: Pod, secret: str, snapshot: Snapshot) -> ReplicaState | None:
    client = RouterClient(router.url, secret)
    try:
        state = client.state()
        return state if state.snapshot_version >= snapshot.version else client.push(snapshot)
    except RouterUnreachable:
        return None
