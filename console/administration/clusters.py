"""Resources as they are on a cluster, where that differs from this machine."""

from typing import Any

from django.template.defaultfilters import pluralize

from console.administration.inputs import Input
from deployments.administration.cluster_groups import ClusterGroups
from deployments.administration.cluster_networks import ClusterVpcs, ClusterVSwitches
from deployments.administration.kind import Values
from deployments.models import Region
from deployments.units import show_size

_SETTINGS = """\
router: {image: registry.example.com/keepwarm:1}
gpu: {image: registry.example.com/keepwarm-inference:1}
model_cache: {size: 200GiB, storage_class: shared}"""


def _nodes(group: Values) -> str:
    labels = ", ".join(f"{key}={value}" for key, value in group["node_selector"].items())
    count = f"{group['nodes']} node{pluralize(group['nodes'])}"
    return f"{count} with {labels}" if labels else count


def _free(group: Values, resource: str) -> str:
    show = show_size if resource == "memory" else str
    free, total = group["free"][resource], group["total"][resource]
    return f"{show(free)} of {show(total)}" if total else "None"


REGIONS: dict[str, Any] = {
    "about": "A Kubernetes cluster. It gets a default resource group, VPC, vSwitch and security "
    "group.",
    "inputs": (
        Input("name", "Name", example="production"),
        Input("title", "Title", example="Its name"),
        Input("runtime", "Runtime", "choice", choices=lambda _: {Region.KUBERNETES: "Kubernetes"}),
        Input("kubeconfig", "Kubeconfig", "secret"),
        Input("namespace", "Namespace", example="keepwarm", only_at_first=True),
        Input("settings", "Settings, in YAML", "yaml", _SETTINGS),
    ),
    "after_saving": "administration-regions-check",
}
RESOURCE_GROUPS: dict[str, Any] = {
    "kind": ClusterGroups,
    "about": "The nodes that pods may run on. Groups may have nodes in common.",
    "columns": {
        "Nodes": _nodes,
        "Free RAM": lambda row: _free(row, "memory"),
        "Free GPUs": lambda row: _free(row, "gpus"),
    },
    "inputs": (
        Input("name", "Name", example="h100"),
        Input("node_selector", "Node selector, in YAML", "yaml", "pool: gpu", rows=3),
        Input(
            "tolerations",
            "Tolerations, in YAML",
            "yaml",
            "- {key: nvidia.com/gpu, operator: Exists}",
            rows=3,
        ),
        Input("gpu_resource", "GPU resource"),
        Input("gpu_memory", "GPU memory", example="From the nodes"),
        Input("cpu_only", "CPU only", "checkbox"),
    ),
    "deleting": "",
}
VPCS: dict[str, Any] = {
    "kind": ClusterVpcs,
    "about": "Namespaces for services, each with its vSwitches and security groups.",
    "columns": {"Namespace": lambda row: row["namespace"]},
    "inputs": (
        Input("name", "Name", example="lab"),
        Input("namespace", "Namespace", example="keepwarm-lab"),
    ),
    "deleting": "Its namespace stays.",
}
VSWITCHES: dict[str, Any] = {
    "kind": ClusterVSwitches,
    "about": "Zones of the cluster. A service's pods run in the zone of its vSwitch.",
    "columns": {"Zone": lambda row: row["zone"] or "Any"},
    "inputs": (Input("name", "Name", example="default"), Input("zone", "Zone", example="Any")),
}
