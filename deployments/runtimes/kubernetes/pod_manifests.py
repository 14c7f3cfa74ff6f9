"""A pod's objects, as pure functions: its Secret, its Deployment of one replica, and its Service.

The Service keeps the pod's address good when Kubernetes replaces it, with or without the console.
"""

from dataclasses import dataclass, field
from typing import Any

from deployments.models import Pod, Role
from deployments.runtimes.interface import START_SECONDS
from deployments.runtimes.kubernetes import kinds, names
from deployments.runtimes.kubernetes.names import MAIN, Manifest
from deployments.runtimes.kubernetes.nodes import ZONE_LABEL
from deployments.runtimes.kubernetes.settings import ClusterSettings, Container
from deployments.units import GIB
from inference.config.pod import ADDRESS_VARIABLE

CONFIG_FOLDER = "/etc/keepwarm/config"

_HUNG_SECONDS = 120
_SETTLE_SECONDS = 2  # for every node to learn that the pod takes connections


@dataclass(frozen=True)
class Volume:
    name: str
    path: str
    source: Manifest
    read_only: bool = False


@dataclass(frozen=True)
class Program:
    """What one container runs."""

    container: Container
    arguments: list[str]
    variables: dict[str, Manifest] = field(default_factory=dict)  # a value, or a valueFrom
    volumes: list[Volume] = field(default_factory=list)
    writes_in_image: bool = False


@dataclass(frozen=True)
class Blueprint:
    """What differs between the roles."""

    program: Program
    files: dict[str, bytes]  # in CONFIG_FOLDER
    port: int  # where the console and the other pods call it
    probe: Manifest
    memory: int
    millicores: int
    grace_seconds: int
    gpus: int = 0
    before_stop: Manifest | None = None
    before_start: dict[str, Program] = field(default_factory=dict)


def pod_manifests(pod: Pod, blueprint: Blueprint, settings: ClusterSettings) -> list[Manifest]:
    service = pod.service
    name = names.object_name(service, pod.name)
    own = {names.POD_LABEL: name}
    deployment = {
        "replicas": 1,
        "revisionHistoryLimit": 1,
        "minReadySeconds": _SETTLE_SECONDS if pod.role == Role.ROUTER else 1,
        "selector": {"matchLabels": own},
        "template": {
            "metadata": {"labels": names.labels(service, pod.role) | own},
            "spec": _pod_spec(pod, name, blueprint, settings) | _placement(pod),
        },
    }
    ports = [{"name": "main", "port": blueprint.port}]
    return [
        kinds.secret(service, name, blueprint.files),
        kinds.manifest(service, "Service", name, {"selector": own, "ports": ports}),
        kinds.manifest(service, "Deployment", name, deployment),
    ]


def secret_volume(name: str, path: str, secret: str) -> Volume:
    return Volume(name, path, {"secret": {"secretName": secret, "defaultMode": 0o440}}, True)


def memory_limit(reserved: int) -> int:
    """What is reserved is an estimate, and a container is killed at its limit."""
    return reserved + max(reserved // 4, GIB)


def _pod_spec(pod: Pod, name: str, blueprint: Blueprint, settings: ClusterSettings) -> Manifest:
    volumes: dict[str, Manifest] = {}
    common = [
        secret_volume("config", CONFIG_FOLDER, name),
        Volume("tmp", "/tmp", {"emptyDir": {}}),
    ]

    def container(title: str, program: Program) -> Manifest:
        extra = [
            Volume(f"{title}-{number}", mount.path, mount.source, mount.read_only)
            for number, mount in enumerate(program.container.mounts, 1)
        ]
        mounted = [*common, *program.volumes, *extra]
        volumes.update({volume.name: volume.source for volume in mounted})
        return _container(title, program, mounted) | {
            "imagePullPolicy": settings.pull_policy,
            "resources": _resources(pod, blueprint, with_gpus=title == MAIN),
        }

    main = container(MAIN, blueprint.program) | _probes(blueprint.probe)
    if blueprint.before_stop:
        main["lifecycle"] = {"preStop": blueprint.before_stop}
    first = [container(*step) for step in blueprint.before_start.items()]
    return {
        "containers": [main],
        "initContainers": first,
        "volumes": [{"name": title, **source} for title, source in volumes.items()],
        "imagePullSecrets": [{"name": secret} for secret in settings.pull_secrets],
        "terminationGracePeriodSeconds": blueprint.grace_seconds,
        # As process 1, a program that has yet to set its handlers would ignore SIGTERM.
        "shareProcessNamespace": True,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), settings.run_as_user),
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }


def _container(name: str, program: Program, volumes: list[Volume]) -> Manifest:
    variables: dict[str, Manifest] = {
        # The user may be in no /etc/passwd.
        "HOME": {"value": "/tmp"},
        "USER": {"value": "keepwarm"},
        ADDRESS_VARIABLE: {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
        **program.variables,
        **{key: {"value": _literal(text)} for key, text in sorted(program.container.env.items())},
    }
    return {
        "name": name,
        "image": program.container.image,
        "command": [_literal(program.container.program), *program.arguments],
        "workingDir": "/tmp",
        "env": [{"name": key, **value} for key, value in variables.items()],
        "volumeMounts": [
            {"name": each.name, "mountPath": each.path}
            | ({"readOnly": True} if each.read_only else {})
            for each in volumes
        ],
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": not program.writes_in_image,
        },
    }


def _literal(text: str) -> str:
    """Kubernetes would expand $(NAME) in it."""
    return text.replace("$", "$$")


def _resources(pod: Pod, blueprint: Blueprint, with_gpus: bool) -> Manifest:
    limits = {"memory": str(memory_limit(blueprint.memory))}
    if blueprint.gpus and with_gpus:
        limits[pod.service.resource_group.gpu_resource] = str(blueprint.gpus)
    requests = {"memory": str(blueprint.memory), "cpu": f"{blueprint.millicores}m"}
    return {"requests": requests, "limits": limits}


def _probes(probe: Manifest) -> Manifest:
    def every(seconds: int, giving_up_after: int) -> Manifest:
        failures = giving_up_after // seconds
        # A pod that is short of cores can be slow to answer and still be well.
        return probe | {
            "periodSeconds": seconds,
            "timeoutSeconds": 10,
            "failureThreshold": failures,
        }

    return {
        "startupProbe": every(1, START_SECONDS),
        "readinessProbe": every(2, 6),
        "livenessProbe": every(10, _HUNG_SECONDS),
    }


def _placement(pod: Pod) -> Manifest:
    service = pod.service
    group = service.resource_group
    placement: dict[str, Any] = {
        "nodeSelector": group.node_selector,
        "tolerations": group.tolerations,
    }
    if zone := service.vswitch.zone:
        term = {"matchExpressions": [{"key": ZONE_LABEL, "operator": "In", "values": [zone]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        placement["affinity"] = {"nodeAffinity": required}
    if pod.role == Role.ROUTER:
        placement["topologySpreadConstraints"] = [
            {
                "maxSkew": 1,
                "topologyKey": "kubernetes.io/hostname",
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": {"matchLabels": names.selector(service, Role.ROUTER)},
            }
        ]
    return {key: value for key, value in placement.items() if value}
