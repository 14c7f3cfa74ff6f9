"""The connection check: what a cluster lacks before services can run there."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from lightkube import ApiError, Client
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources.authentication_v1 import SelfSubjectReview
from lightkube.resources.core_v1 import PersistentVolumeClaim, Secret
from lightkube.resources.storage_v1 import StorageClass

from deployments.models import Region, ResourceGroup, VSwitch
from deployments.runtimes.kubernetes import connection, nodes, permissions
from deployments.runtimes.kubernetes.connection import CLUSTER_ERRORS, trouble_in
from deployments.runtimes.kubernetes.permissions import RULES, Rule
from deployments.runtimes.kubernetes.settings import ClusterSettings, ModelCache, settings_of
from deployments.runtimes.kubernetes.survey import Host, read_hosts
from deployments.units import show_size

__all__ = ["RULES", "Finding", "Report", "check_region"]

OLDEST_VERSION = (1, 32)

_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


@dataclass(frozen=True)
class Finding:
    subject: str
    verdict: Literal["ok", "warning", "missing"]
    detail: str


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    user: str | None = None  # as the cluster knows the region's account
    lacks_access: bool = False  # a permission or a namespace

    @property
    def is_ready(self) -> bool:
        return all(finding.verdict != "missing" for finding in self.findings)


def check_region(region: Region) -> Report:
    """Changes nothing. It stops at a fault that hides everything after it."""
    report, subject = Report(), "Connection"
    found = report.findings
    try:
        with connection.plain_client_of(region) as http:
            version = http.get("/version")
        found.append(Finding(subject, "ok", f"{connection.server_of(region)} answers."))
        found.append(Finding("Certificate", "ok", "It is valid, and from a trusted authority."))
        subject, client = "Credentials", connection.client_of(region)
        review = client.create(SelfSubjectReview()).to_dict()
        report.user = review.get("status", {}).get("userInfo", {}).get("username")
        found.append(Finding(subject, "ok", f"The cluster knows Keepwarm as {report.user}."))
        found.append(_version(version.text))
        subject, settings = "Permissions", settings_of(region)
        namespaces = list(region.vpcs.values_list("namespace", flat=True))
        rules = permissions.rules_for(connection.is_in_cluster(region))
        access = list(_access(client, rules, namespaces))
        found += access
        report.lacks_access = any(finding.verdict != "ok" for finding in access)
        subject = "Nodes"
        found += _places(region, read_hosts(client), settings)
        subject = "Model cache"
        found.append(_model_cache(client, settings.model_cache))
        subject = "Settings"
        if all(finding.verdict != "missing" for finding in access):
            found += (gap for name in namespaces for gap in _absent(client, name, settings))
    except CLUSTER_ERRORS as error:
        subject = "Certificate" if connection.certificate_fault(error) else subject
        found.append(Finding(subject, "missing", trouble_in(error)))
    return report


def _version(reply: str) -> Finding:
    oldest = ".".join(map(str, OLDEST_VERSION))
    if not (told := re.search(r'"gitVersion":\s*"v((\d+)\.(\d+)[\w.+-]{0,40})"', reply)):
        return Finding("Version", "warning", f"It does not say. Keepwarm needs {oldest} or later.")
    if (int(told[2]), int(told[3])) < OLDEST_VERSION:
        return Finding("Version", "missing", f"This is {told[1]}. Upgrade it to {oldest} or later.")
    return Finding("Version", "ok", f"Kubernetes {told[1]}.")


def _access(client: Client, rules: Sequence[Rule], namespaces: Sequence[str]) -> Iterator[Finding]:
    subject = "Permissions across the cluster"
    wide = [rule for rule in rules if rule.cluster_wide]
    if lacks := permissions.lacking(client, [rule for rule in wide if not rule.optional]):
        yield Finding(subject, "missing", f"Keepwarm may not {lacks}.")
    elif lacks := permissions.lacking(client, [rule for rule in wide if rule.optional]):
        blind = "so the fit check cannot see what other programs request"
        yield Finding(subject, "warning", f"Keepwarm may not {lacks}, {blind}.")
    else:
        yield Finding(subject, "ok", "Keepwarm may read what it needs to.")
    for name in namespaces:
        subject = f"Namespace {name}"
        if lacks := permissions.lacking(client, [r for r in rules if not r.cluster_wide], name):
            yield Finding(subject, "missing", f"There, Keepwarm may not {lacks}.")
        elif refusal := _refusal_to_create(client, name):
            yield Finding(subject, "missing", refusal)
        else:
            yield Finding(subject, "ok", "It exists, and Keepwarm has every permission there.")


def _refusal_to_create(client: Client, namespace: str) -> str | None:
    """By a dry run, which needs no permission to read namespaces."""
    try:
        trial = Secret(metadata=ObjectMeta(generateName="keepwarm-", namespace=namespace))
        client.create(trial, dry_run=True)
    except ApiError as error:
        return "It does not exist." if error.response.status_code == 404 else trouble_in(error)
    return None


def _places(region: Region, hosts: Sequence[Host], settings: ClusterSettings) -> Iterator[Finding]:
    groups = list(region.resource_groups.all())
    usable = {host.name for group in groups for host in nodes.hosts_for(group, hosts)}
    for group in groups:
        subject = f"Resource group {group}"
        has = nodes.capacity_of(nodes.hosts_for(group, hosts), group)
        if not has.nodes:
            verdict: Literal["warning", "missing"] = "warning" if usable else "missing"
            yield Finding(subject, verdict, nodes.why_no_host(group, hosts))
        elif not all(gpu.memory for gpu in has.gpus):
            label = f"{group.gpu_resource}.memory"
            advice = "Give the group a GPU memory."
            yield Finding(subject, "missing", f"A node with GPUs lacks the label {label}. {advice}")
        else:
            yield Finding(subject, "ok", f"{has}.")
    yield _gpus(groups, hosts, usable)
    zones = {host.labels.get(nodes.ZONE_LABEL) for host in hosts}
    for vswitch in VSwitch.objects.filter(vpc__region=region).exclude(zone=""):
        if vswitch.zone not in zones:
            yield Finding(f"vSwitch {vswitch}", "warning", f"No node is in zone {vswitch.zone}.")
    if not (settings.pod_cidrs or any(host.pod_cidrs for host in hosts)):
        yield Finding(
            "Pod addresses",
            "warning",
            "The nodes do not name their pods' ranges, so a security group's vpc admits no one. "
            "Give pod_cidrs in the region's settings.",
        )


def _gpus(groups: Sequence[ResourceGroup], hosts: Sequence[Host], usable: set[str]) -> Finding:
    resources = sorted({ResourceGroup.NVIDIA_GPU, *(group.gpu_resource for group in groups)})
    counts = {host.name: sum(host.allocatable[name] for name in resources) for host in hosts}
    if not (with_gpus := [host for host in hosts if counts[host.name]]):
        return Finding(
            "GPUs",
            "warning",
            f"No node offers {' or '.join(resources)}, so models run on CPU. "
            "If the nodes have GPUs, install NVIDIA's device plugin.",
        )
    if within_reach := sum(counts[name] for name in usable):
        return Finding("GPUs", "ok", f"Resource groups reach {within_reach:,}.")
    host = with_gpus[0]
    taint = nodes.untolerated(host, ResourceGroup())
    advice = f"tolerates {taint}" if taint else "selects it"
    return Finding("GPUs", "warning", f"{host.name} has some. Add a resource group that {advice}.")


def _model_cache(client: Client, cache: ModelCache) -> Finding:
    subject = "Model cache"
    if cache.host_path:
        return Finding(subject, "ok", f"In {cache.host_path} on each node.")
    if not cache.size:
        return Finding(
            subject,
            "warning",
            "Each new pod downloads its model again. Give model_cache in the region's settings.",
        )
    listed = (each.to_dict()["metadata"] for each in client.list(StorageClass))
    classes = {each["name"]: each.get("annotations", {}).get(_DEFAULT_CLASS) for each in listed}
    default = next((name for name, is_default in classes.items() if is_default == "true"), None)
    if (name := cache.storage_class or default) in classes:
        return Finding(subject, "ok", f"A claim of {show_size(cache.size)}, of class {name}.")
    lack = f"no storage class {name}" if name else "no default storage class"
    choice = f"Choose from: {', '.join(classes)}." if classes else "Add one, or give a host_path."
    return Finding(subject, "missing", f"The cluster has {lack}. {choice}")


def _absent(client: Client, namespace: str, settings: ClusterSettings) -> Iterator[Finding]:
    """Secrets and claims that the settings name."""
    containers = settings.router, settings.gpu, settings.cpu, settings.redis
    mounts = [mount for container in containers for mount in container.mounts]
    named: dict[type[Secret | PersistentVolumeClaim], set[str]] = {
        Secret: {*settings.pull_secrets, *(mount.secret for mount in mounts if mount.secret)},
        PersistentVolumeClaim: {mount.claim for mount in mounts if mount.claim},
    }
    for kind, names in named.items():
        for name in sorted(names):
            try:
                client.get(kind, name, namespace=namespace)
            except ApiError as error:
                if error.response.status_code != 404:
                    raise
                lack = f"Namespace {namespace} has no {kind.__name__} {name}."
                yield Finding("Settings", "missing", lack)
