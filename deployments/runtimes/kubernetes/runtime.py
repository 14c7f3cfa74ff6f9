"""The Runtime of a cluster. Kubernetes schedules and restarts, and the reconciler rolls."""

import os
from collections import defaultdict
from collections.abc import Sequence
from ipaddress import ip_network
from urllib.parse import urlsplit

from lightkube import ConfigError

from deployments.fit.resources import Capacity
from deployments.models import Intent, Pod, Region, ResourceGroup, Role, Service, Vpc, Workload
from deployments.runtimes.interface import NOTHING_TO_PREPARE, Preparation, Process
from deployments.runtimes.kubernetes import drift, instances, launches, nodes, tunnels, upkeep
from deployments.runtimes.kubernetes.blueprints import blueprint_of
from deployments.runtimes.kubernetes.connection import client_of, is_in_cluster
from deployments.runtimes.kubernetes.kinds import KINDS
from deployments.runtimes.kubernetes.names import POD_LABEL, Manifest, named_in, object_name
from deployments.runtimes.kubernetes.objects import Objects
from deployments.runtimes.kubernetes.pod_manifests import pod_manifests
from deployments.runtimes.kubernetes.runs import Runs
from deployments.runtimes.kubernetes.service_manifests import snapshot_manifest, snapshot_name
from deployments.runtimes.kubernetes.settings import settings_of
from deployments.runtimes.logs import LogExcerpt, LogQuery, LogRun
from inference.config.command import engine_command

# It takes several round trips to the cluster's API before a first reply can come.
_SLOW_REDIS = "socket_timeout=3"


class KubernetesRuntime:
    def __init__(self, region: Region) -> None:
        self._region = region

    def capacity(self, group: ResourceGroup) -> Capacity:
        return nodes.capacity(group)

    def obstacle(self, pod: Pod) -> str | None:
        return None

    def own_addresses(self) -> list[str]:
        return ["127.0.0.0/8", *self._node_ranges()]  # kubectl port-forward comes from loopback

    def vpc_addresses(self, vpc: Vpc) -> list[str]:
        return nodes.pod_cidrs(self._region)  # which a NetworkPolicy narrows to the namespace

    def trusted_proxies(self) -> Sequence[str]:
        return settings_of(self._region).trusted_proxies

    def reach(self, url: str) -> str:
        if is_in_cluster(self._region):
            return url
        try:
            client = client_of(self._region)
        except ConfigError:
            return url  # which does not answer. The service's status says why.
        parts = urlsplit(url)
        port = tunnels.tunnels_of(client).port_for(tunnels.Target(*named_in(url), parts.port or 0))
        user, at, _ = parts.netloc.rpartition("@")
        query = _SLOW_REDIS if parts.scheme == "redis" else ""
        return parts._replace(netloc=f"{user}{at}{tunnels.HOST}:{port}", query=query).geturl()

    def maintain(self, service: Service) -> list[str]:
        return upkeep.maintain(service, self._node_ranges())

    def prepare(self, service: Service, role: Role) -> Preparation:
        return NOTHING_TO_PREPARE  # the engine is an image, and each pod fetches its model

    def processes(self, service: Service) -> dict[str, Process]:
        objects = Objects(service)
        deployments = objects.all("Deployment")
        found: dict[str, list[Manifest]] = defaultdict(list)
        for instance in objects.instances():
            found[instance["metadata"]["labels"].get(POD_LABEL)].append(instance)
        processes = {}
        wanted = Workload.objects.filter(pod__service=service, state=Workload.State.WANTED)
        for workload in wanted.select_related("pod"):
            workload.pod.service = service
            name = object_name(service, workload.pod.name)
            if name in deployments and not instances.is_leaving(deployments[name]):
                processes[workload.pod.name] = Runs(workload).follow(deployments[name], found[name])
        return processes

    def start(self, pod: Pod) -> None:
        settings = settings_of(self._region)
        blueprint = blueprint_of(pod, settings, os.environ.get("HF_ENDPOINT"))
        self._launch(pod, pod_manifests(pod, blueprint, settings))

    def resume(self, pod: Pod) -> None:
        if (workload := _workload_of(pod)) and (manifests := launches.manifests_of(workload)):
            self._launch(pod, manifests)
        else:
            self.start(pod)

    def stop(self, pod: Pod) -> bool:
        workload = _workload_of(pod)
        if not workload or workload.state == Workload.State.GONE:
            return True
        objects, name = Objects(pod.service), object_name(pod.service, pod.name)
        left = [each for each in objects.instances(name) if instances.is_alive(each)]
        Runs(workload).keep_last(left)
        _mark(workload, Workload.State.STOPPING)
        objects.delete("Deployment", name)
        # An engine that routers can no longer call knows that it need not wait for a successor.
        # A router must still hear of revoked keys.
        if not left or pod.role != Role.ROUTER:
            objects.delete("Service", name)
        if left:
            return False
        objects.delete("Secret", name)
        _mark(workload, Workload.State.GONE)
        return True

    def kill(self, pod: Pod) -> None:
        """Left to the liveness probe, which also works while the console is down."""

    def halt(self, service: Service) -> bool:
        return True

    def forget(self, pod: Pod) -> None:
        Workload.objects.filter(pod=pod).delete()

    def remove(self, service: Service) -> None:
        objects = Objects(service)
        for kind in KINDS:
            for name in objects.all(kind):
                objects.delete(kind, name)

    def has_snapshot(self, service: Service) -> bool:
        live = Objects(service).get("Secret", snapshot_name(service))
        return bool(live and drift.is_untouched(live, snapshot_manifest(service, b"any")))

    def write_snapshot(self, service: Service, snapshot: bytes) -> None:
        if service.intent != Intent.DELETE:  # or it might come back after `remove`
            Objects(service).ensure(snapshot_manifest(service, snapshot))

    def log(self, pod: Pod) -> list[str]:
        workload = _workload_of(pod)
        return Runs(workload).recent() if workload else []

    def read_log(self, pod: Pod, query: LogQuery) -> LogExcerpt:
        workload = _workload_of(pod)
        return Runs(workload).read(query) if workload else LogExcerpt()

    def log_version(self, pod: Pod, run: LogRun) -> object:
        workload = _workload_of(pod)
        return workload and Runs(workload).version(run)

    def command_line(self, pod: Pod) -> list[str]:
        workload = _workload_of(pod)
        config = launches.engine_config_of(workload) if workload else None
        return ["python", *engine_command(config)] if config else []

    def _launch(self, pod: Pod, manifests: list[Manifest]) -> None:
        launches.record(pod, manifests)  # first, so that nothing exists that a stop would miss
        objects = Objects(pod.service)
        for manifest in manifests:
            objects.ensure(manifest)

    def _node_ranges(self) -> list[str]:
        return [str(ip_network(address)) for address in nodes.node_addresses(self._region)]


def _workload_of(pod: Pod) -> Workload | None:
    if workload := Workload.objects.filter(pod=pod).first():
        workload.pod = pod  # which has its service loaded
    return workload


def _mark(workload: Workload, state: Workload.State) -> None:
    if workload.state != state:
        workload.state = state
        workload.save(update_fields=["state"])
