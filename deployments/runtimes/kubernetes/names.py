"""What a service's objects are called, and the labels by which they are found."""

from typing import Any
from urllib.parse import urlsplit

from deployments.models import Service

Manifest = dict[str, Any]

WORKSPACE_LABEL, SERVICE_LABEL = "keepwarm.io/workspace", "keepwarm.io/service"
UID_LABEL, ROLE_LABEL, POD_LABEL = "keepwarm.io/uid", "keepwarm.io/role", "keepwarm.io/pod"
DOWNLOAD, MAIN = "download", "main"  # containers


def object_name(service: Service, stem: str) -> str:
    """Workspaces share a namespace, so a service's own name is not enough."""
    return f"{stem}-{service.uid.hex[:8]}"


def part_name(service: Service, part: str) -> str:
    return object_name(service, f"{service.name}-{part}")


def address_of(service: Service, stem: str) -> str:
    """Without the cluster's domain, which every pod's resolver adds."""
    return f"{object_name(service, stem)}.{service.vswitch.vpc.namespace}.svc"


def named_in(url: str) -> tuple[str, str]:
    """The object and the namespace of a URL whose host is from `address_of`."""
    name, namespace, _ = str(urlsplit(url).hostname).split(".")
    return name, namespace


def selector(service: Service, role: str | None = None) -> dict[str, str]:
    return {UID_LABEL: service.uid.hex} | ({ROLE_LABEL: str(role)} if role else {})


def labels(service: Service, role: str | None = None) -> dict[str, str]:
    return {
        "app.kubernetes.io/managed-by": "keepwarm",
        WORKSPACE_LABEL: service.workspace.name,
        SERVICE_LABEL: service.name,
        **selector(service, role),
    }
