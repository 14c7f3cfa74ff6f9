"""The fit check on a cluster, through the API and the wizard."""

from pathlib import Path

import pytest

from deployments import allocation, planning, snapshots
from deployments.models import Role, Service
from deployments.runtimes.interface import RegionTrouble
from deployments.runtimes.kubernetes.nodes import ZONE_LABEL
from deployments.runtimes.kubernetes.runtime import KubernetesRuntime
from deployments.runtimes.kubernetes.survey import requested_by
from deployments.units import GIB
from tests.support.fake_cluster import kubeconfig

CLOUD, SERVICES = "regions/cloud/", "workspaces/team/services/"
GROUPS = f"{CLOUD}resource-groups/"
H100 = {"nvidia.com/gpu.memory": "81559", "nvidia.com/gpu.product": "H100"}
TEN_GIB_PODS = {"engine": {"device_cache": "512MiB"}, "context_cache": {"capacity": "7GiB"}}


@pytest.fixture
def spec(rest, cluster, model):
    rest("patch", CLOUD, {"settings": {"model_roots": {str(Path(model).parent): "/models"}}})
    return {"name": "bot", "model": model}


@pytest.fixture
def dry_run(rest, spec):
    def run(**fields):
        return rest("post", "workspaces/team/import/?dry_run=true", spec | fields, status=200)

    return run


def test_each_pod_must_fit_one_node_however_much_they_have_together(cluster, dry_run):
    for name in "abc":
        cluster.add_node(name, memory="8Gi")
    problem = dry_run(**TEN_GIB_PODS)["problem"]
    assert problem.startswith("A pod must fit one node, and the nodes of resource group default")
    advised = problem.rpartition("Set context_cache.capacity to ")[2].rstrip(".")
    assert not dry_run(**TEN_GIB_PODS | {"context_cache": {"capacity": advised}})["problem"]

    cluster.add_node("large", memory="19Gi")
    assert not dry_run(**TEN_GIB_PODS)["problem"]
    assert "hold 1 of 2" in dry_run(**TEN_GIB_PODS, replicas=2)["problem"]


def test_automatic_sizes_suit_a_node_and_not_the_whole_cluster(cluster, dry_run):
    for number in range(20):
        cluster.add_node(f"n{number}", memory="40Gi", cpu="3920m", gpus=1, labels=H100)
    outcome = dry_run(replicas=3)
    assert not outcome["problem"]
    assert 8 * GIB < outcome["fit"]["sizing"]["context_cache"] < 34 * GIB


@pytest.mark.parametrize("requests", [{"memory": "7Gi"}, {"cpu": "7900m"}])
def test_what_other_programs_request_is_not_free(cluster, dry_run, requests):
    cluster.add_node("a", memory="16Gi")
    assert not dry_run(**TEN_GIB_PODS)["problem"]
    cluster.add_pod("a", requests)
    assert dry_run(**TEN_GIB_PODS)["problem"]

    cluster.denied = {("list", "pods", None)}
    cluster.forget()
    assert not dry_run(**TEN_GIB_PODS)["problem"]


def test_a_service_counts_once_before_and_after_its_pods_are_placed(rest, cluster, spec, dry_run):
    cluster.add_node("a", memory="24Gi")
    reserved = dry_run(**TEN_GIB_PODS)["fit"]["memory"]
    rest("post", SERVICES, spec | TEN_GIB_PODS)
    assert dry_run(name="next")["fit"]["free_memory"] == 24 * GIB - reserved

    cluster.add_pod("a", {"memory": "10Gi"}, "keepwarm", service="bot")
    assert dry_run(name="next")["fit"]["free_memory"] == 24 * GIB - reserved
    rest("patch", f"{SERVICES}bot/", {"replicas": 2})


def test_a_rolling_update_has_room_only_if_a_node_has(rest, cluster, spec):
    for name, memory in {"a": "16Gi", "b": "8Gi"}.items():
        cluster.add_node(name, memory)
    rest("post", SERVICES, spec | TEN_GIB_PODS)
    service = Service.objects.get()
    pods = [allocation.add_pod(service, Role.INFERENCE)]
    assert not planning.present_fit(service).has_room_to_roll
    assert allocation.room_for_pods(service, pods) == 0

    cluster.add_node("c", "11Gi")
    assert planning.present_fit(service).has_room_to_roll
    assert allocation.room_for_pods(service, pods) == 1


def test_no_pod_is_retired_for_room_that_cordoned_nodes_would_not_give(rest, cluster, spec):
    for name, memory in {"a": "32Gi", "small": "8Gi"}.items():
        cluster.add_node(name, memory)
    rest("post", SERVICES, spec | TEN_GIB_PODS | {"replicas": 2})
    service = Service.objects.get()
    pods = [allocation.add_pod(service, Role.INFERENCE) for _ in range(2)]
    cluster.nodes[0]["spec"]["unschedulable"] = True
    cluster.forget()
    assert allocation.room_for_pods(service, pods) > 0


def test_a_region_with_services_takes_no_kubeconfig_of_another_cluster(rest, cluster, spec):
    cluster.add_node("a")
    rest("post", SERVICES, spec)
    other = kubeconfig(cluster={"server": "https://other.test"})
    assert "another cluster" in rest.refused("patch", CLOUD, {"kubeconfig": other})["kubeconfig"]
    rest("patch", CLOUD, {"kubeconfig": kubeconfig(user={"token": "renewed"})})


def test_a_pods_gpus_must_be_on_one_node_and_of_a_known_size(rest, cluster, dry_run):
    two = {"template": "single-machine-multi-gpu", "gpus_per_pod": 2}
    for name in "ab":
        cluster.add_node(name, gpus=1)
    assert "set its GPU memory" in dry_run()["problem"]
    rest("patch", f"{GROUPS}default/", {"gpu_memory": "24GiB"})
    assert dry_run()["fit"]["sizing"]["device"] == "cuda"
    assert "must fit one node" in dry_run(**two)["problem"]

    cluster.add_node("c", gpus=2)
    assert not dry_run(**two)["problem"]
    cluster.add_pod("c", {"nvidia.com/gpu": "1"})
    assert "must fit one node" in dry_run(**two)["problem"]


def test_selectors_taints_cordons_and_zones_choose_the_nodes(rest, cluster, dry_run):
    def nodes(**group):
        return rest("patch", f"{GROUPS}default/", group)["nodes"]

    taint = {"key": "team", "value": "ml", "effect": "NoSchedule"}
    cluster.add_node("plain", labels={ZONE_LABEL: "east"})
    cluster.add_node("shy", taints=[taint | {"effect": "PreferNoSchedule"}])
    cluster.add_node("cordoned", unschedulable=True)
    cluster.add_node("tainted", labels={"pool": "ml"}, taints=[taint])
    assert nodes() == 2
    for toleration in (taint, {"key": "team", "operator": "Exists"}, {"operator": "Exists"}):
        assert nodes(tolerations=[toleration]) == 3
    for toleration in (taint | {"value": "web"}, taint | {"effect": "NoExecute"}, {"key": "team"}):
        assert nodes(tolerations=[toleration]) == 2

    rest("post", f"{CLOUD}vpcs/default/vswitches/", {"name": "west", "zone": "west"})
    problem = dry_run(network={"vswitch": "west"})["problem"]
    assert problem == "Resource group default has no node in zone west. Its nodes are in east."
    assert nodes(node_selector={"pool": "web"}) == 0
    assert dry_run()["problem"] == "No node has pool=web, which resource group default asks for."


def test_groups_share_only_the_nodes_that_they_have_in_common(rest, cluster, spec, dry_run):
    for name in "ab":
        cluster.add_node(name, memory="16Gi", labels={"pool": name})
        rest("post", GROUPS, {"name": name, "node_selector": {"pool": name}})
    reserved = dry_run(**TEN_GIB_PODS)["fit"]["memory"]
    rest("post", SERVICES, spec | TEN_GIB_PODS | {"resource_group": "a"})
    taken = {
        group["name"]: group["total"]["memory"] - group["free"]["memory"]
        for group in rest("get", GROUPS)["results"]
    }
    assert taken == {"a": reserved, "b": 0, "default": reserved}


def test_no_change_of_a_place_strands_a_running_service(rest, cluster, spec):
    cluster.add_node("a", gpus=1, labels=H100)
    rest("post", SERVICES, spec)
    for path, patch in (
        ("resource-groups/default/", {"node_selector": {"pool": "none"}}),
        ("resource-groups/default/", {"cpu_only": True}),
        ("resource-groups/default/", {"gpu_memory": "24GiB"}),
        ("vpcs/default/", {"namespace": "other"}),
        ("vpcs/default/vswitches/default/", {"zone": "east"}),
    ):
        assert rest.refused("patch", CLOUD + path, patch).keys() == patch.keys()


def test_a_folder_that_pods_cannot_see_is_refused(rest, cluster, model):
    cluster.add_node("a")
    assert "model_roots" in rest.refused("post", SERVICES, {"name": "bot", "model": model})["model"]


def test_the_wizard_speaks_of_the_cluster(cluster, spec, as_administrator):
    def page(step):
        return as_administrator.get(f"{base}{step}/").text

    base = as_administrator.get("/workspaces/team/deploy/llm/").url.removesuffix("model/")
    as_administrator.post(f"{base}model/", spec)
    assert "The cluster has no node." in page("resources")

    cluster.add_node("a", gpus=2, labels=H100)
    assert "default (1 node, 8 cores, 32.0 GiB, 2 × H100)" in page("resources")
    network = page("network")
    for words in ("(namespace keepwarm)", "(any zone)", "(admits the nodes, the VPC)"):
        assert words in network
    assert "this machine" not in network + page("review")

    as_administrator.post(f"{base}review/", {"go": "deploy"})
    overview = as_administrator.get(f"/{SERVICES}bot/").text
    assert "kubectl -n keepwarm port-forward service/bot-" in overview
    assert "this machine" not in overview


def test_routers_are_not_told_to_admit_no_one_because_the_nodes_are_unknown(rest, cluster, spec):
    cluster.add_node("a", podCIDRs=["10.244.0.0/24"])
    rest("post", SERVICES, spec)
    cluster.denied = {("list", "nodes", None)}
    cluster.forget()
    with pytest.raises(RegionTrouble, match="403"):
        snapshots.store(Service.objects.get())


def test_a_console_that_starts_while_the_api_is_down_goes_by_the_nodes_last_seen(
    rest, cluster, spec, monkeypatch, django_capture_on_commit_callbacks
):
    monkeypatch.setattr(KubernetesRuntime, "write_snapshot", lambda *_: None)
    cluster.add_node("a", podCIDRs=["10.244.0.0/24"])
    rest("post", SERVICES, spec)
    with django_capture_on_commit_callbacks(execute=True):
        before = snapshots.store(Service.objects.get())
    assert "10.244.0.0/24" in before.allowed_sources
    cluster.denied = {("list", "nodes", None)}
    cluster.forget()
    assert snapshots.store(Service.objects.get()) == before


def test_a_pods_request_is_counted_as_the_scheduler_does():
    def container(cpu, **more):
        return {"resources": {"requests": {"cpu": cpu}}, **more}

    sidecar = container("1", restartPolicy="Always")
    spec = {"containers": [container("500m"), container("250m"), {}], "overhead": {"cpu": "10m"}}
    assert requested_by(spec)["cpu"] == 760
    assert requested_by(spec | {"initContainers": [container("1500m"), sidecar]})["cpu"] == 1760
    assert requested_by(spec | {"initContainers": [sidecar, container("1500m")]})["cpu"] == 2510
