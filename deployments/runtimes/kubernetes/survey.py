"""What a cluster was last seen to have. Asking never fails, and waits a few seconds at most."""

import math
import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cachetools import LRUCache
from lightkube import ALL_NS, ApiError, Client
from lightkube.core.client import FieldSelector
from lightkube.operators import not_in
from lightkube.resources.core_v1 import Node, Pod
from lightkube.utils.quantity import parse_quantity

from deployments.models import Region
from deployments.runtimes.kubernetes.connection import CLUSTER_ERRORS, client_of, trouble_in
from deployments.runtimes.kubernetes.names import SERVICE_LABEL, WORKSPACE_LABEL

_FRESH_SECONDS = 5
_RECENT_SECONDS = 60
# How long to wait for a new reading: without a recent one, and with one. A recent failure is
# given at once.
_PATIENCE_SECONDS, _SHORT_PATIENCE_SECONDS = 5.0, 1.0
_PAGE = 500

Quantities = Counter[str]  # by resource. CPU is in thousandths of a core.
Owner = tuple[str, str, str]  # a pod's namespace, and its workspace and service if it has any


@dataclass(frozen=True)
class Host:
    """A node."""

    name: str
    labels: Mapping[str, str]
    allocatable: Quantities
    taints: tuple[Mapping[str, str], ...] = ()  # those that keep pods away
    is_cordoned: bool = False
    addresses: tuple[str, ...] = ()
    pod_cidrs: tuple[str, ...] = ()
    requests: Mapping[Owner, Quantities] = field(default_factory=dict)


@dataclass(frozen=True)
class Survey:
    hosts: tuple[Host, ...] = ()
    trouble: str = ""  # why it cannot be read now; the rest is then from the last time it could


class _Surveyor:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._latest = Survey(trouble="The cluster's API does not answer in time.")
        self._began = self._ended = self._stale_at = -math.inf
        self._reading: threading.Thread | None = None
        self._lock = threading.Lock()

    def survey(self) -> Survey:
        with self._lock:
            now = time.monotonic()
            if now < self._stale_at:
                return self._latest
            if not (self._reading and self._reading.is_alive()):
                self._began = now
                self._reading = threading.Thread(target=self._read, name="survey", daemon=True)
                self._reading.start()
            reading = self._reading
        patience = _PATIENCE_SECONDS
        if now - self._ended < _RECENT_SECONDS:
            patience = 0 if self._latest.trouble else _SHORT_PATIENCE_SECONDS
        reading.join(max(0, self._began + patience - now))
        return self._latest

    def _read(self) -> None:
        try:
            client = client_of(self._region)
            hosts = _read_nodes(client)
            if not self._latest.hosts:  # better than nothing, while a large cluster lists its pods
                self._latest = Survey(hosts)
            self._latest = Survey(_with_requests(hosts, client))
            rest = 2 * (time.monotonic() - self._began)  # a large cluster is read less often
        except CLUSTER_ERRORS as error:
            self._latest, rest = replace(self._latest, trouble=trouble_in(error)), 0
        self._ended = time.monotonic()
        self._stale_at = self._ended + max(_FRESH_SECONDS, rest)


_surveyors: LRUCache[tuple[int, str], _Surveyor] = LRUCache(maxsize=64)
_lock = threading.Lock()


def survey_of(region: Region) -> Survey:
    key = os.getpid(), region.encrypted_kubeconfig
    with _lock:
        surveyor = _surveyors.setdefault(key, _Surveyor(region))
    return surveyor.survey()


def read_hosts(client: Client) -> tuple[Host, ...]:
    return _with_requests(_read_nodes(client), client)


def _read_nodes(client: Client) -> tuple[Host, ...]:
    return tuple(_host(node.to_dict()) for node in client.list(Node, chunk_size=_PAGE))


def _with_requests(hosts: Iterable[Host], client: Client) -> tuple[Host, ...]:
    """They have none if the account may not list every namespace's pods."""
    requests: dict[str, dict[Owner, Quantities]] = defaultdict(lambda: defaultdict(Counter))
    running: FieldSelector = {"status.phase": not_in(["Succeeded", "Failed"])}
    try:
        for listed in client.list(Pod, namespace=ALL_NS, fields=running, chunk_size=_PAGE):
            pod = listed.to_dict()
            labels = pod["metadata"].get("labels", {})
            service = labels.get(WORKSPACE_LABEL, ""), labels.get(SERVICE_LABEL, "")
            on_node = requests[pod["spec"].get("nodeName", "")]
            on_node[pod["metadata"]["namespace"], *service] += requested_by(pod["spec"])
    except ApiError as error:
        if error.response.status_code != 403:
            raise
    return tuple(replace(host, requests=dict(requests[host.name])) for host in hosts)


def requested_by(spec: Mapping[str, Any]) -> Quantities:
    """As the scheduler counts a pod: init containers run in turn, and sidecars stay."""

    def of(holder: Mapping[str, Any]) -> Quantities:
        return _quantities(holder.get("resources", {}).get("requests", {}))

    def sum_of(containers: Iterable[Mapping[str, Any]]) -> Quantities:
        return sum(map(of, containers), Counter())

    sidecars: list[Mapping[str, Any]] = []
    most = of(spec)
    for container in spec.get("initContainers", ()):
        most |= sum_of([*sidecars, container])
        if container.get("restartPolicy") == "Always":
            sidecars.append(container)
    most |= sum_of([*sidecars, *spec["containers"]])
    return most + _quantities(spec.get("overhead", {}))


def _host(node: Mapping[str, Any]) -> Host:
    spec, status = node.get("spec", {}), node.get("status", {})
    addresses = status.get("addresses", ())
    return Host(
        name=node["metadata"]["name"],
        labels=node["metadata"].get("labels", {}),
        allocatable=_quantities(status.get("allocatable", {})),
        taints=tuple(t for t in spec.get("taints", ()) if t["effect"] != "PreferNoSchedule"),
        is_cordoned=spec.get("unschedulable", False),
        addresses=tuple(entry["address"] for entry in addresses if entry["type"].endswith("IP")),
        pod_cidrs=tuple(spec.get("podCIDRs", ())),
    )


def _quantities(texts: Mapping[str, str]) -> Quantities:
    amounts = {name: parse_quantity(text) or 0 for name, text in texts.items()}
    return Counter({name: int(n * 1000 if name == "cpu" else n) for name, n in amounts.items()})
