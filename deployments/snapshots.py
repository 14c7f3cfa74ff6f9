"""Tells a service's routers what the database says: first in a file, then by a push."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from operator import call

import msgspec
from cryptography.fernet import Fernet
from django.db import transaction

from deployments import configs
from deployments.models import EndpointKey, Intent, Pod, Role, SecurityGroup, Service, Status
from deployments.results import generations, replicas
from deployments.results.settings import settings_of
from deployments.runtimes.interface import RegionTrouble
from deployments.runtimes.registry import runtime_of
from deployments.side_by_side import side_by_side
from router.client import RouterUnreachable, announce_generation
from router.config import PodAddress, ReplicaState, Snapshot, TenantKey

States = dict[str, ReplicaState | None]  # by router
_Heard = Mapping[str, ReplicaState]


def publish(service: Service) -> States:
    """The state of each router with the present snapshot in force; None if it did not answer."""
    snapshot = store(service)
    return _tell(service, snapshot, list(service.pods.all()), {})


def keep_published(service: Service, pods: Sequence[Pod], heard: _Heard) -> States:
    """As `publish`, for a pass that has just read `service` and its pods, and heard from routers.

    Nearly always nothing has changed, which takes no lock to see.
    """
    content = _content(service, pods)
    cache = content.result_cache
    needs_pruning = cache and cache.invalidations and generations.has_expired_invalidations(service)
    if needs_pruning or _digest(content) != service.snapshot_digest:
        return publish(service)
    snapshot = msgspec.structs.replace(content, version=service.snapshot_version)
    return _tell(service, snapshot, pods, heard)


def push_unwritten(service: Service) -> list[str]:
    """For when the region takes no file, though its routers may answer. Gives those that do not."""
    with transaction.atomic():
        service = Service.objects.locked().get(pk=service.pk)
        pods = list(service.pods.all())
        try:
            content = _content(service, pods)
        except RegionTrouble:  # its nodes have never been seen
            return [pod.name for pod in _routers_among(pods)]
        if _digest(content) != service.snapshot_digest:
            _begin_version(service, digest="")  # so the next `store` writes the file
    snapshot = msgspec.structs.replace(content, version=service.snapshot_version)
    return replicas.unanswered(_tell(service, snapshot, pods, {}))


def store(service: Service, rewrite: bool = False) -> Snapshot:
    # The file is written under the lock, so that an older snapshot never replaces a newer one.
    with transaction.atomic():
        service = Service.objects.locked().get(pk=service.pk)
        generations.prune(service)
        content = _content(service, list(service.pods.all()))
        digest = _digest(content)
        changed = digest != service.snapshot_digest
        if changed:
            _begin_version(service, digest)
        snapshot = msgspec.structs.replace(content, version=service.snapshot_version)
        if changed or rewrite:
            sealed = Fernet(configs.snapshot_key(service)).encrypt(msgspec.json.encode(snapshot))
            runtime_of(service.workspace.region).write_snapshot(service, sealed)
    return snapshot


def _begin_version(service: Service, digest: str) -> None:
    # From the clock, so that versions still rise after a database is restored.
    service.snapshot_version = max(service.snapshot_version + 1, time.time_ns() // 10**6)
    service.snapshot_digest = digest
    service.save(update_fields=["snapshot_version", "snapshot_digest"])


def _content(service: Service, all_pods: Sequence[Pod]) -> Snapshot:
    spec = service.spec
    pods = [
        pod
        for pod in all_pods
        if pod.role == Role.INFERENCE and pod.has_served and pod.status != Status.STOPPED
    ]
    # While two models serve, neither id is accepted: the other model might answer for it.
    models = {pod.model for pod in pods if not pod.retiring_since} or {spec.model}
    return Snapshot(
        version=0,
        service=service.name,
        model_names=(service.name, *models) if len(models) == 1 else (service.name,),
        pods=tuple(
            PodAddress(
                name=pod.name, url=pod.url, draining=bool(pod.retiring_since), answers=pod.answers
            )
            for pod in pods
        ),
        keys=() if service.intent == Intent.DELETE else tuple(map(_tenant_key, service.keys.all())),
        allowed_sources=_allowed_sources(service),
        trusted_proxies=tuple(runtime_of(service.workspace.region).trusted_proxies()),
        media_domains=spec.router.media_domains,
        redis_url=service.redis_url if service.has_context_cache else None,
        request_timeout_seconds=spec.router.request_timeout,
        max_retries=spec.router.max_retries,
        result_cache=settings_of(service),
    )


def _tenant_key(key: EndpointKey) -> TenantKey:
    return TenantKey(
        digest=key.digest,
        tenant=key.tenant,
        expires_at=key.expires_at.timestamp() if key.expires_at else None,
        requests_per_minute=key.requests_per_minute,
    )


def _allowed_sources(service: Service) -> tuple[str, ...]:
    group, runtime = service.security_group, runtime_of(service.workspace.region)
    named = {
        SecurityGroup.MACHINE: runtime.own_addresses(),
        SecurityGroup.VPC: runtime.vpc_addresses(group.vpc),
    }
    return tuple(cidr for source in group.sources for cidr in named.get(source, [source]))


def _digest(content: Snapshot) -> str:
    return hashlib.sha256(msgspec.json.encode(content)).hexdigest()


def _tell(service: Service, snapshot: Snapshot, pods: Sequence[Pod], heard: _Heard) -> States:
    routers = _routers_among(pods)
    states = {pod.name: heard.get(pod.name) for pod in routers}
    clients = replicas.clients_of(pod for pod in routers if not _has(states[pod.name], snapshot))

    def push(name: str) -> None:
        states[name] = None
        with suppress(RouterUnreachable):
            state = clients[name].state()
            states[name] = state if _has(state, snapshot) else clients[name].push(snapshot)

    side_by_side(
        call, [partial(_announce, service, snapshot), *(partial(push, n) for n in clients)]
    )
    if None in states.values():
        _announce(service, snapshot)  # the wait may have used up much of the lease
    return states


def _routers_among(pods: Sequence[Pod]) -> list[Pod]:
    return [pod for pod in pods if pod.role == Role.ROUTER and pod.status != Status.STOPPED]


def _has(state: ReplicaState | None, snapshot: Snapshot) -> bool:
    return bool(state and not state.unconfirmed and state.snapshot_version >= snapshot.version)


def _announce(service: Service, snapshot: Snapshot) -> None:
    if cache := snapshot.result_cache:
        urls = list(map(runtime_of(service.workspace.region).reach, cache.tiers.redis_urls))
        announce_generation(urls, generations.current(service).number)
