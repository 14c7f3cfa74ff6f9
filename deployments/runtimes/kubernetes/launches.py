"""The objects that a pod was started with, which must be put back as they were whatever the spec
says now. They hold secrets, so the database has them encrypted."""

import base64

import msgspec
from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from deployments.models import Pod, Workload
from deployments.runtimes.kubernetes.blueprints import ENGINE_FILE
from deployments.runtimes.kubernetes.names import Manifest
from inference.config.pod import PodConfig


def record(pod: Pod, manifests: list[Manifest]) -> None:
    """Its runs are counted anew."""
    values = {
        "sealed_manifests": _cipher().encrypt(msgspec.json.encode(manifests)).decode(),
        "state": Workload.State.WANTED,
        "instance": "",
        "earlier_runs": 0,
        "run": 1,
    }
    Workload.objects.update_or_create(values, pod=pod)


def manifests_of(workload: Workload) -> list[Manifest]:
    """None of them, if the console's key has been replaced."""
    try:
        encoded = _cipher().decrypt(workload.sealed_manifests)
    except InvalidToken:
        return []
    return msgspec.json.decode(encoded, type=list[Manifest])


def engine_config_of(workload: Workload) -> PodConfig | None:
    for manifest in manifests_of(workload):
        if file := manifest.get("data", {}).get(ENGINE_FILE):
            return msgspec.json.decode(base64.b64decode(file), type=PodConfig)
    return None


def _cipher() -> Fernet:
    return settings.HOME.cipher("workloads")
