"""What each role runs in its containers, as pure functions of the stored service."""

import msgspec
from msgspec.structs import replace

from deployments import configs
from deployments.models import Pod, Role, Service
from deployments.models.services import ADMIN_PORT, POD_PORT, REDIS_PORT
from deployments.runtimes import redis_config
from deployments.runtimes.cluster_bus import bus_credentials, bus_settings
from deployments.runtimes.interface import RegionTrouble
from deployments.runtimes.kubernetes import service_manifests
from deployments.runtimes.kubernetes.names import DOWNLOAD, Manifest
from deployments.runtimes.kubernetes.pod_manifests import (
    CONFIG_FOLDER,
    Blueprint,
    Program,
    Volume,
    secret_volume,
)
from deployments.runtimes.kubernetes.settings import ClusterSettings
from deployments.units import GIB
from deployments.weights.facts import ModelFacts
from inference.config.pod import ADDRESS_VARIABLE, EVERY_ADDRESS, LEAVE_SECONDS, PodConfig

ENGINE_FILE = "pod.json"

_MODEL_CACHE = "/var/cache/keepwarm"
_SNAPSHOT_FOLDER = "/etc/keepwarm/snapshot"
# A node's copy of a Secret can be a minute old. /tmp is the pod's, and outlasts a crash.
_PUSHED_SNAPSHOT = "/tmp/pushed-snapshot"
_RESULTS_FOLDER = "/var/lib/keepwarm"
_STOP_SECONDS = 10
# Nodes go on sending connections to a leaving router for a moment, and to the last one until its
# replacement is ready.
_ROUTER_LINGER_SECONDS = 10


def blueprint_of(pod: Pod, settings: ClusterSettings, hub_endpoint: str | None) -> Blueprint:
    if pod.role == Role.ROUTER:
        return _router(pod, settings)
    if pod.role in (Role.REDIS, Role.RESULTS):
        return _redis(pod, settings)
    return _engine(pod, settings, hub_endpoint)


def _engine(pod: Pod, settings: ClusterSettings, hub_endpoint: str | None) -> Blueprint:
    service = pod.service
    model = service.model if pod.role == Role.INFERENCE else service.embedder
    assert model
    config = _engine_config(pod, _model_path(model, settings))
    container = settings.gpu if config.gpus else settings.cpu
    files, path = {ENGINE_FILE: msgspec.json.encode(config)}, f"{CONFIG_FOLDER}/{ENGINE_FILE}"
    # Beside the context cache, vLLM's processes and NCCL talk through it.
    shared = {"medium": "Memory", "sizeLimit": str(pod.shared_memory + GIB * config.ranks)}
    volumes, before_start = [Volume("shared-memory", "/dev/shm", {"emptyDir": shared})], {}
    if not model.is_folder:
        files["model.json"] = model.model_dump_json().encode()
        volumes.append(Volume("models", _MODEL_CACHE, _model_cache(service, settings), True))
        before_start[DOWNLOAD] = _download(service, settings, hub_endpoint)
    arguments = ["-m", "inference.launcher", path]
    return Blueprint(
        # Libraries compile kernels into their own folders.
        Program(container, arguments, volumes=volumes, writes_in_image=True),
        files,
        port=POD_PORT,
        probe=_health(POD_PORT),
        memory=pod.memory,
        millicores=service.sizing.pod.millicores if pod.role == Role.INFERENCE else 100,
        gpus=len(pod.gpus),
        grace_seconds=LEAVE_SECONDS + _STOP_SECONDS,
        before_start=before_start,
        before_stop={"exec": {"command": [container.program, "-m", "inference.leave", path]}},
    )


def _engine_config(pod: Pod, model_path: str) -> PodConfig:
    if pod.role == Role.EMBEDDER:
        return replace(configs.embedder_config(pod, model_path, cores=()), host=EVERY_ADDRESS)
    return replace(
        configs.pod_config(pod, model_path),
        host=EVERY_ADDRESS,
        # Kubernetes chooses the cores, and shows a container only its own GPUs.
        cores=(),
        threads=pod.service.sizing.cores or None,
        gpus=tuple(map(str, range(len(pod.gpus)))),
    )


def _model_path(model: ModelFacts, settings: ClusterSettings) -> str:
    if not model.is_folder:
        return f"{_MODEL_CACHE}/models--{model.id.replace('/', '--')}/snapshots/{model.revision}"
    if not (path := settings.path_in_pods(model.id)):
        raise RegionTrouble(f"Pods cannot see {model.id}. Add it to the region's model roots.")
    return path


def _model_cache(service: Service, settings: ClusterSettings) -> Manifest:
    cache = settings.model_cache
    if cache.size:
        claim = service_manifests.claim_name(service, settings)
        return {"persistentVolumeClaim": {"claimName": claim}}
    return {"hostPath": {"path": cache.host_path}} if cache.host_path else {"emptyDir": {}}


def _download(service: Service, settings: ClusterSettings, hub_endpoint: str | None) -> Program:
    token = {"name": service_manifests.token_name(service), "key": "token", "optional": True}
    variables: dict[str, Manifest] = {
        "HF_HUB_CACHE": {"value": _MODEL_CACHE},
        "HF_HUB_DISABLE_TELEMETRY": {"value": "1"},
        "HF_TOKEN": {"valueFrom": {"secretKeyRef": token}},
    }
    if hub_endpoint:
        variables["HF_ENDPOINT"] = {"value": hub_endpoint}
    arguments = ["-m", "deployments.runtimes.kubernetes.download", f"{CONFIG_FOLDER}/model.json"]
    cache = Volume("models", _MODEL_CACHE, _model_cache(service, settings))
    return Program(settings.router, arguments, variables, [cache])


def _router(pod: Pod, settings: ClusterSettings) -> Blueprint:
    service = pod.service
    config = configs.replica_config(pod, f"{_SNAPSHOT_FOLDER}/snapshot", _RESULTS_FOLDER)
    config = replace(
        config,
        host=EVERY_ADDRESS,
        admin_host=EVERY_ADDRESS,
        drain_seconds=LEAVE_SECONDS,
        pushed_path=_PUSHED_SNAPSHOT,
    )
    volumes = [
        secret_volume("snapshot", _SNAPSHOT_FOLDER, service_manifests.snapshot_name(service)),
        Volume("results", _RESULTS_FOLDER, {"emptyDir": {}}),
    ]
    return Blueprint(
        Program(settings.router, ["-m", "router", f"{CONFIG_FOLDER}/router.json"], volumes=volumes),
        {"router.json": msgspec.json.encode(config)},
        port=ADMIN_PORT,
        probe=_health(config.port),
        memory=pod.memory + configs.memory_tier(service),
        millicores=50,
        grace_seconds=_ROUTER_LINGER_SECONDS + LEAVE_SECONDS + _STOP_SECONDS,
        before_stop={"sleep": {"seconds": _ROUTER_LINGER_SECONDS}},
    )


def _redis(pod: Pod, settings: ClusterSettings) -> Blueprint:
    service = pod.service
    password, more, files = service.redis_password, None, {}
    arguments = [f"{CONFIG_FOLDER}/redis.conf"]
    if pod.role == Role.RESULTS:
        password, shards = service.shard_password, len(service.shard_addresses)
        more = redis_config.shard_settings(
            shards, bus_settings(REDIS_PORT, f"{CONFIG_FOLDER}/bus.pem")
        )
        files["bus.pem"] = bus_credentials(password)
        arguments += ["--cluster-announce-ip", f"$({ADDRESS_VARIABLE})"]
    files["redis.conf"] = redis_config.file_of(
        EVERY_ADDRESS, REDIS_PORT, password, pod.memory, more
    )
    return Blueprint(
        Program(settings.redis, arguments),
        files,
        port=REDIS_PORT,
        probe={"tcpSocket": {"port": REDIS_PORT}},
        memory=pod.memory,
        millicores=25,
        grace_seconds=_STOP_SECONDS,
    )


def _health(port: int) -> Manifest:
    return {"httpGet": {"path": "/health", "port": port}}
