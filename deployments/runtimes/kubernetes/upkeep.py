"""Compares all that a service should have in its cluster with what is there."""

import os

from deployments import hub_tokens
from deployments.models import Role, Service, Workload
from deployments.models.services import ENDPOINT_PORT
from deployments.runtimes.interface import RegionTrouble
from deployments.runtimes.kubernetes import instances, launches, service_manifests
from deployments.runtimes.kubernetes.connection import client_of, is_in_cluster
from deployments.runtimes.kubernetes.kinds import CLAIM, KINDS
from deployments.runtimes.kubernetes.names import ROLE_LABEL, Manifest, object_name
from deployments.runtimes.kubernetes.objects import Objects
from deployments.runtimes.kubernetes.settings import settings_of

_NO_LOAD_BALANCER = (
    "The cluster has given the public endpoint no load balancer. "
    "If it has none to give, choose NodePort in the region's settings."
)


def maintain(service: Service, machine: list[str]) -> list[str]:
    objects = Objects(service)
    live = {kind: objects.all(kind) for kind in KINDS}
    workloads = list(Workload.objects.filter(pod__service=service).select_related("pod"))
    wanted = shared_manifests(service, machine)
    for workload in workloads:
        if workload.state == Workload.State.WANTED:
            wanted += launches.manifests_of(workload)

    problems = []
    for manifest in wanted:
        found, name = live[manifest["kind"]], manifest["metadata"]["name"]
        try:
            found[name] = objects.ensure(manifest, found.get(name))
        except RegionTrouble as trouble:
            if not trouble.is_refusal:
                raise
            problems.append(str(trouble))

    known = {manifest["metadata"]["name"] for manifest in wanted}
    known |= {object_name(service, workload.pod.name) for workload in workloads}
    known.add(service_manifests.snapshot_name(service))
    for kind in KINDS.keys() - {CLAIM}:  # pods of an earlier spec may still use the claim
        for stray in live[kind].keys() - known:
            objects.delete(kind, stray)

    endpoint = live["Service"].get(service_manifests.endpoint_name(service))
    return problems + _note_public_address(service, endpoint, objects)


def shared_manifests(service: Service, machine: list[str]) -> list[Manifest]:
    region = service.workspace.region
    return service_manifests.service_manifests(
        service,
        settings_of(region),
        hub_token=hub_tokens.token_of(service.workspace_id) or os.environ.get("HF_TOKEN"),
        machine=machine,
        console_namespace=client_of(region).config.namespace if is_in_cluster(region) else None,
    )


def _note_public_address(
    service: Service, endpoint: Manifest | None, objects: Objects
) -> list[str]:
    address, problems = "", []
    if endpoint and endpoint["spec"]["type"] == "LoadBalancer":
        doors = endpoint["status"].get("loadBalancer", {}).get("ingress", [])
        if doors:
            address = f"{doors[0].get('hostname') or doors[0]['ip']}:{ENDPOINT_PORT}"
        else:
            problems.append(_NO_LOAD_BALANCER)
    elif endpoint and endpoint["spec"]["type"] == "NodePort":
        # Only a node that has a router answers on the port.
        routers = [
            each
            for each in objects.instances()
            if each["metadata"]["labels"].get(ROLE_LABEL) == Role.ROUTER
            and "hostIP" in each["status"]
        ]
        if router := instances.current(routers):
            address = f"{router['status']['hostIP']}:{endpoint['spec']['ports'][0]['nodePort']}"
        else:
            problems.append("The public endpoint has no address until a router has a node.")
    if address != service.public_address:
        Service.objects.filter(pk=service.pk).update(public_address=address)
    return problems
