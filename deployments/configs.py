"""What each of a service's processes is told, as pure functions of the stored service."""

import hashlib
from functools import cache
from pathlib import Path

import msgspec
from django.conf import settings as django_settings

from deployments.fit.check import Fit
from deployments.fit.sizing import Sizing, size_embedder
from deployments.models import Pod, Role, Service, Status
from deployments.models.services import ADMIN_PORT, ENDPOINT_PORT, PEER_PORT, POD_PORT
from deployments.runtimes.kubernetes.settings import settings_of
from deployments.spec import NO_PARSER, ServiceSpec
from deployments.versions import code_digest
from deployments.weights.facts import ModelFacts
from deployments.weights.folder import present_revision
from inference.config.command import ENGINE_VERSION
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
        task=service.model.task,
        sees_images=service.model.sees_images,
        splits_images=service.model.splits_images,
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
        context_cache=context_cache if service.has_context_cache else None,
    )


def embedder_config(pod: Pod, model_path: str, cores: tuple[int, ...]) -> PodConfig:
    """It has no core of its own: its one thread runs on whichever of `cores` has time."""
    service = pod.service
    assert service.embedder
    sizing = size_embedder(service.embedder)
    return PodConfig(
        name=pod.name,
        host=pod.address,
        port=POD_PORT,
        secret=service.secret,
        model_path=model_path,
        served_names=(pod.model,),
        weights_id=embedder_id(service),
        task="embed",
        device=sizing.device,
        cores=cores,
        threads=1,
        dtype=sizing.dtype,
        max_model_len=sizing.max_model_len,
        device_cache_bytes=sizing.device_cache,
    )


def replica_config(pod: Pod, snapshot_path: str, results_folder: str) -> ReplicaConfig:
    service = pod.service
    return ReplicaConfig(
        name=pod.name,
        host="0.0.0.0" if service.public_port else service.address,
        port=service.public_port or ENDPOINT_PORT,
        admin_host=pod.address,
        admin_port=ADMIN_PORT,
        secret=service.secret,
        snapshot_path=snapshot_path,
        snapshot_key=snapshot_key(service),
        results_folder=results_folder,
    )


def snapshot_key(service: Service) -> str:
    return django_settings.HOME.encryption_key(f"snapshot {service.uid.hex}")


def result_redis_urls(service: Service) -> tuple[str, ...]:
    return tuple(map(service.shard_url, service.shard_addresses))


def embedder_url(service: Service) -> str | None:
    """None unless the embedder that the spec names is serving."""
    if not service.embedder:
        return None
    current = fingerprint(service, Role.EMBEDDER)
    pod = service.pods.filter(
        role=Role.EMBEDDER, status=Status.RUNNING, fingerprint=current
    ).first()
    return pod.url if pod else None


def embedder_id(service: Service) -> str:
    embedder = service.embedder
    return f"{embedder.id}@{embedder.revision}" if embedder else ""


def answers(service: Service) -> str:
    """Differs whenever a pod started now could answer a request otherwise.

    A folder is looked at anew, since its files can be replaced without any action.
    """
    model, sizing = service.model, service.sizing
    settings = (
        (model.id, present_revision(Path(model.id)) if model.is_folder else model.revision),
        (ENGINE_VERSION, sizing.device, sizing.gpus, sizing.dtype, sizing.max_model_len),
        (_parser(service, "tool_call_parser"), _parser(service, "reasoning_parser")),
        service.spec.engine.args,
    )
    return _digest(settings)


def fingerprint(service: Service, role: str) -> str:
    """Differs exactly when a running pod of this role must be replaced."""
    spec = service.spec
    settings = {
        Role.INFERENCE: (_engine_settings(spec, service.model, service.sizing), service.restarts),
        Role.ROUTER: (service.public_port, _router_code()),
        Role.REDIS: spec.redis.memory,
        Role.RESULTS: (spec.result_cache.redis_memory, service.shard_addresses),
        Role.EMBEDDER: embedder_id(service),
    }
    if service.resource_group.region.is_cluster:
        return _digest((settings[Role(role)], _cluster_settings(service, role)))
    return _digest(settings[Role(role)])


def memory_tier(service: Service) -> int:
    """The most that the result cache keeps in each router."""
    cache = service.spec.result_cache
    return (cache.memory or cache.max_memory) if cache.enabled else 0


def replaces_pods(service: Service, wanted: Fit) -> bool:
    present = _engine_settings(service.spec, service.model, service.sizing)
    return present != _engine_settings(wanted.spec, wanted.model, wanted.sizing)


def replicas(service: Service, role: str) -> int:
    return {
        Role.INFERENCE: service.spec.replicas,
        Role.ROUTER: service.spec.router.replicas,
        Role.REDIS: int(service.has_context_cache),
        Role.RESULTS: len(service.shard_addresses),
        Role.EMBEDDER: int(bool(service.embedder)),
    }[Role(role)]


def _cluster_settings(service: Service, role: str) -> bytes:
    """What goes into a pod's manifest, from its region and resource group above all."""
    group = service.resource_group
    settings = settings_of(group.region)
    # The router's image also downloads the models.
    models = settings.model_cache.model_dump(), settings.model_roots, settings.router.model_dump()
    container, more = {
        Role.INFERENCE: (settings.gpu if service.sizing.gpus else settings.cpu, models),
        Role.EMBEDDER: (settings.cpu, models),
        Role.ROUTER: (settings.router, memory_tier(service)),
    }.get(Role(role), (settings.redis, None))
    running = settings.pull_policy, settings.pull_secrets, settings.run_as_user
    placement = group.node_selector, group.tolerations, group.gpu_resource, service.vswitch.zone
    return msgspec.json.encode((container.model_dump(), more, running, placement), order="sorted")


def _digest(settings: object) -> str:
    return hashlib.sha256(repr(settings).encode()).hexdigest()


@cache
def _router_code() -> str:
    """An upgrade replaces the routers, which takes seconds. Pods wait for a restart."""
    return code_digest("router")


def _engine_settings(spec: ServiceSpec, model: ModelFacts, sizing: Sizing) -> tuple[str, ...]:
    # Without defaults, or a release that adds a field would replace every pod.
    engine, sizes = (part.model_dump_json(exclude_defaults=True) for part in (spec.engine, sizing))
    return spec.model, model.revision, sizes, engine, spec.context_cache.eviction


def _parser(service: Service, kind: str) -> str | None:
    parser = getattr(service.spec.engine, kind) or getattr(service.model, kind)
    return None if parser == NO_PARSER else parser
