"""What the nodes of a cluster offer a resource group."""

from collections.abc import Mapping

from lightkube.models.core_v1 import Taint
from lightkube.resources.core_v1 import Node
from lightkube.utils.quantity import parse_quantity

from deployments.fit.resources import Capacity, Gpu
from deployments.models import Region, ResourceGroup
from deployments.runtimes.kubernetes.settings import settings_of
from deployments.runtimes.kubernetes.survey import survey_of
from deployments.units import MIB

ZONE_LABEL = "topology.kubernetes.io/zone"


def capacity(group: ResourceGroup) -> Capacity:
    """Cores and GPUs are only counted: which ones a pod gets is for Kubernetes to say."""
    survey = survey_of(group.region)
    nodes = [node for node in survey.nodes if _serves(node, group)]
    memory = sum(_allocatable(node, "memory") for node in nodes)
    return Capacity(
        cores=tuple(range(sum(_allocatable(node, "cpu") for node in nodes))),
        memory=memory,
        shared_memory=memory,
        gpus=tuple(gpu for node in nodes for gpu in _gpus(node, group)),
        trouble=survey.trouble,
    )


def node_addresses(region: Region) -> list[str]:
    """Empty if the cluster has not been seen."""
    found = (entry for node in survey_of(region).nodes for entry in node.status.addresses or ())
    return sorted({entry.address for entry in found if entry.type.endswith("IP")})


def pod_cidrs(region: Region) -> list[str]:
    """Empty if neither the region's settings nor the nodes name any."""
    named = (cidr for node in survey_of(region).nodes for cidr in node.spec.podCIDRs or ())
    return sorted(settings_of(region).pod_cidrs or set(named))


def _serves(node: Node, group: ResourceGroup) -> bool:
    barriers = (taint for taint in node.spec.taints or () if taint.effect != "PreferNoSchedule")
    return (
        group.node_selector.items() <= (node.metadata.labels or {}).items()
        and not node.spec.unschedulable
        and all(any(_tolerates(each, taint) for each in group.tolerations) for taint in barriers)
    )


def _tolerates(toleration: Mapping[str, str], taint: Taint) -> bool:
    any_value = toleration.get("operator") == "Exists"
    return (
        toleration.get("effect", taint.effect) == taint.effect
        and toleration.get("key", taint.key) == taint.key
        and (any_value or toleration.get("value", "") == (taint.value or ""))
    )


def _allocatable(node: Node, resource: str) -> int:
    return int(parse_quantity((node.status.allocatable or {}).get(resource)) or 0)


def _gpus(node: Node, group: ResourceGroup) -> list[Gpu]:
    labels, resource = node.metadata.labels or {}, group.gpu_resource
    memory = group.gpu_memory or int(labels.get(f"{resource}.memory", 0)) * MIB
    count = 0 if group.gpus == [] else _allocatable(node, resource)
    name = labels.get(f"{resource}.product", resource)
    return [Gpu(f"{node.metadata.name}/{number}", name, memory) for number in range(count)]
