"""What each of a service's processes is told, as pure functions of the stored service."""

import hashlib

from deployments.fit.check import Fit
from deployments.fit.sizing import Sizing
from deployments.models import Pod, Role, Service
from deployments.models.services import ADMIN_PORT, ENDPOINT_PORT, PEER_PORT, POD_PORT
from deployments.spec import NO_PARSER, ServiceSpec
from deployments.weights.catalogue import CATALOGUE
from deployments.weights.facts import ModelFacts
from inference.config.pod import ContextCacheConfig, PodConfig
from router.config import ReplicaConfig


def pod_config(pod: Pod, model_path: str) -> PodConfig:
    service = pod.service
    spec, sizing = service.spec, service.sizing
    context_cache = ContextCacheConfig(
        capacity_bytes=sizing.context_cache,
        eviction=spec.context_cache.eviction,
        redis_url=service.redis_url,
        peer_port=PEER_PORT,
    )
    return PodConfig(
        name=pod.name,
        host=pod.address,
        port=POD_PORT,
        secret=service.secret,
        model_path=model_path,
        served_names=(service.name, pod.model),
        weights_id=f"{service.model.id}@{service.model.revision}",
        tool_call_parser=_parser(service, "tool_call_parser"),
        reasoning_parser=_parser(service, "reasoning_parser"),
        device=sizing.device,
        cores=tuple(pod.cores),
        gpus=tuple(pod.gpus),
        dtype=sizing.dtype,
        max_model_len=sizing.max_model_len,
        max_num_seqs=spec.engine.max_num_seqs,
        device_cache_bytes=sizing.device_cache,
        args=spec.engine.args,
        context_cache=context_cache if spec.context_cache.enabled else None,
    )


def replica_config(pod: Pod, snapshot_path: str) -> ReplicaConfig:
    service = pod.service
    return ReplicaConfig(
        name=pod.name,
        host="0.0.0.0" if service.public_port else service.address,
        port=service.public_port or ENDPOINT_PORT,
        admin_host=pod.address,
        admin_port=ADMIN_PORT,
        secret=service.secret,
        snapshot_path=snapshot_path,
    )


def fingerprint(service: Service, role: str) -> str:
    """Differs exactly when a running pod of this role must be replaced."""
    spec = service.spec
    settings: object
    if role == Role.INFERENCE:
        settings = _engine_settings(spec, service.model, service.sizing), service.restarts
    else:
        settings = service.public_port if role == Role.ROUTER else spec.redis.memory
    return hashlib.sha256(repr(settings).encode()).hexdigest()


def replaces_pods(service: Service, wanted: Fit) -> bool:
    present = _engine_settings(service.spec, service.model, service.sizing)
    return present != _engine_settings(wanted.spec, wanted.model, wanted.sizing)


def replicas(service: Service, role: str) -> int:
    spec = service.spec
    if role == Role.REDIS:
        return int(spec.context_cache.enabled)
    return spec.replicas if role == Role.INFERENCE else spec.router.replicas


def _engine_settings(spec: ServiceSpec, model: ModelFacts, sizing: Sizing) -> tuple[str, ...]:
    engine, eviction = spec.engine.model_dump_json(), spec.context_cache.eviction
    return spec.model, model.revision, sizing.model_dump_json(), engine, eviction


def _parser(service: Service, kind: str) -> str | None:
    parser = getattr(service.spec.engine, kind) or getattr(
        CATALOGUE.get(service.model.id), kind, None
    )
    return None if parser == NO_PARSER else parser
