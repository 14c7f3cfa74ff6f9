"""The kinds of object that a service is made of."""

import base64
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from lightkube.core.resource import api_info
from lightkube.resources import apps_v1, core_v1, networking_v1, policy_v1

from deployments.models import Service
from deployments.runtimes.kubernetes.names import UID_LABEL, Manifest, labels

CLAIM = "PersistentVolumeClaim"

KINDS: dict[str, Any] = {
    "Deployment": apps_v1.Deployment,
    "Service": core_v1.Service,
    "Secret": core_v1.Secret,
    "PodDisruptionBudget": policy_v1.PodDisruptionBudget,
    "NetworkPolicy": networking_v1.NetworkPolicy,
    CLAIM: core_v1.PersistentVolumeClaim,
}


def removal_command(namespace: str, service: UUID) -> str:
    """For a person to run, on objects that the console no longer looks after."""
    return f"kubectl -n {namespace} delete {','.join(KINDS).lower()} -l {UID_LABEL}={service.hex}"


def content_key(kind: str) -> str:
    return "data" if kind == "Secret" else "spec"


def manifest(service: Service, kind: str, name: str, content: Mapping[str, Any]) -> Manifest:
    return {
        "apiVersion": api_info(KINDS[kind]).resource.api_version,
        "kind": kind,
        "metadata": {"name": name, "labels": labels(service)},
        content_key(kind): content,
    }


def secret(service: Service, name: str, files: Mapping[str, bytes]) -> Manifest:
    data = {file: base64.b64encode(content).decode() for file, content in files.items()}
    return manifest(service, "Secret", name, data)
