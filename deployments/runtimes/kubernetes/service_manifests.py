"""The objects that a service's pods share, as pure functions."""

import hashlib

from deployments.models import Role, SecurityGroup, Service
from deployments.models.services import ENDPOINT_PORT
from deployments.runtimes.kubernetes import kinds
from deployments.runtimes.kubernetes.names import Manifest, object_name, part_name, selector
from deployments.runtimes.kubernetes.settings import ClusterSettings


def endpoint_name(service: Service) -> str:
    return object_name(service, service.name)


def snapshot_name(service: Service) -> str:
    return part_name(service, "snapshot")


def token_name(service: Service) -> str:
    return part_name(service, "hub-token")


def claim_name(service: Service, settings: ClusterSettings) -> str:
    """A claim cannot be changed, so other settings get another."""
    digest = hashlib.sha256(settings.model_cache.model_dump_json().encode()).hexdigest()
    return part_name(service, f"models-{digest[:4]}")


def snapshot_manifest(service: Service, snapshot: bytes) -> Manifest:
    return kinds.secret(service, snapshot_name(service), {"snapshot": snapshot})


def service_manifests(
    service: Service,
    settings: ClusterSettings,
    hub_token: str | None,
    machine: list[str],
    console_namespace: str | None,
) -> list[Manifest]:
    """All but the snapshot. `machine` is what a security group means by that word."""
    manifests = [
        _closing_policy(service, console_namespace),
        _endpoint_policy(service, settings, machine),
        _endpoint(service, settings),
        _budget(service, Role.INFERENCE),
        _budget(service, Role.ROUTER),
    ]
    if any(model and not model.is_folder for model in (service.model, service.embedder)):
        if hub_token:
            files = {"token": hub_token.encode()}
            manifests.append(kinds.secret(service, token_name(service), files))
        if settings.model_cache.size:
            manifests.append(_claim(service, settings))
    return manifests


def _endpoint(service: Service, settings: ClusterSettings) -> Manifest:
    spec: Manifest = {
        "type": "ClusterIP",
        "selector": selector(service, Role.ROUTER),
        "ports": [{"name": "http", "port": ENDPOINT_PORT}],
    }
    if service.spec.network.public:
        # With any other policy, routers would see a node's address in place of the caller's.
        spec |= {"type": settings.public_service_type, "externalTrafficPolicy": "Local"}
    return kinds.manifest(service, "Service", endpoint_name(service), spec)


def _budget(service: Service, role: Role) -> Manifest:
    spec = {
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "selector": {"matchLabels": selector(service, role)},
    }
    return kinds.manifest(service, "PodDisruptionBudget", part_name(service, role), spec)


def _closing_policy(service: Service, console_namespace: str | None) -> Manifest:
    callers: list[Manifest] = [{"podSelector": {"matchLabels": selector(service)}}]
    if console_namespace:
        named = {"kubernetes.io/metadata.name": console_namespace}
        callers.append({"namespaceSelector": {"matchLabels": named}})
    return _policy(service, "pods", selector(service), [{"from": callers}])


def _endpoint_policy(service: Service, settings: ClusterSettings, machine: list[str]) -> Manifest:
    sources = service.security_group.sources
    ranges = [*settings.trusted_proxies, *(machine if SecurityGroup.MACHINE in sources else ())]
    ranges += [each for each in sources if each not in (SecurityGroup.MACHINE, SecurityGroup.VPC)]
    callers: list[Manifest] = [{"ipBlock": {"cidr": cidr}} for cidr in ranges]
    if SecurityGroup.VPC in sources:
        callers.append({"podSelector": {}})
    # A rule that names no caller would admit everyone.
    rules = [{"from": callers, "ports": [{"port": ENDPOINT_PORT}]}] if callers else []
    return _policy(service, "endpoint", selector(service, Role.ROUTER), rules)


def _policy(service: Service, part: str, pods: dict[str, str], rules: list[Manifest]) -> Manifest:
    spec = {"podSelector": {"matchLabels": pods}, "policyTypes": ["Ingress"], "ingress": rules}
    return kinds.manifest(service, "NetworkPolicy", part_name(service, part), spec)


def _claim(service: Service, settings: ClusterSettings) -> Manifest:
    cache = settings.model_cache
    spec: Manifest = {
        "accessModes": [cache.access_mode],
        "resources": {"requests": {"storage": str(cache.size)}},
    }
    if cache.storage_class:
        spec["storageClassName"] = cache.storage_class
    return kinds.manifest(service, kinds.CLAIM, claim_name(service, settings), spec)
