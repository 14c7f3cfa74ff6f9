"""A Kubernetes region, its places and its check, against a fake API."""

import dataclasses
import threading

import httpx2
import pytest
from jsonschema import Draft202012Validator

from deployments.models import Region
from deployments.runtimes.kubernetes import survey
from tests.support.fake_cluster import SERVER, kubeconfig
from tests.support.places import ApiClient
from tests.support.waiting import wait_for

CLOUD = "regions/cloud/"
GPU_TAINT = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}


@pytest.fixture
def findings(rest, cluster):
    def check():
        found = rest("get", f"{CLOUD}check/")["findings"]
        return {each["subject"]: f"{each['verdict']}: {each['detail']}" for each in found}

    return check


def test_a_new_cluster_has_default_places_and_takes_them_with_it(rest, cluster):
    vpc = f"{CLOUD}vpcs/default/"
    assert rest("get", vpc)["namespace"] == "keepwarm"
    assert rest("get", f"{vpc}vswitches/default/")["zone"] is None
    assert rest("get", f"{vpc}security-groups/default/")["sources"] == ["machine", "vpc"]
    assert rest("get", f"{CLOUD}resource-groups/default/")["node_selector"] == {}

    assert rest.conflict("delete", CLOUD) == "Region cloud is in use by workspace team."
    rest("delete", "workspaces/team/")
    rest("delete", CLOUD)
    assert Region.objects.get().vpcs.count() == 1


def test_a_namespace_is_one_vpc_even_across_regions(rest, cluster):
    twin = {"name": "twin", "runtime": "kubernetes", "kubeconfig": kubeconfig()}
    assert "VPC default of region cloud" in rest.refused("post", "regions/", twin)["namespace"]
    rest("post", "regions/", twin | {"kubeconfig": kubeconfig(context={"namespace": "ml"})})
    taken = rest.refused("post", f"{CLOUD}vpcs/", {"name": "lab", "namespace": "ml"})
    assert "region twin" in taken["namespace"]


def test_a_workspace_on_a_cluster_has_a_name_that_a_label_can_hold(rest, cluster):
    refusal = rest.refused("post", "workspaces/", {"name": "team_", "region": "cloud"})
    assert "letter or a digit" in refusal["name"]


def test_a_console_without_a_folder_cannot_be_a_region(rest, settings):
    settings.HOME = dataclasses.replace(settings.HOME, has_folder=False)
    assert "no machine of its own" in rest.refused("post", "regions/", {"name": "here"})["runtime"]


def test_only_administrators_see_a_clusters_settings_and_server(rest, cluster, member):
    given = {"gpu": {"env": {"HTTPS_PROXY": "http://a:b@proxy.test"}}, "run_as_user": 1000}
    assert rest("patch", CLOUD, {"settings": given})["settings"] == given
    user = member("admin")
    Region.objects.get(name="cloud").workspaces.get().memberships.create(user=user, role="admin")
    shown = ApiClient(user).get(f"/api/v1/{CLOUD}").json()
    assert (shown["settings"], shown["server"]) == (None, None)


@pytest.mark.parametrize(
    ("path", "body", "said"),
    [
        ("", {"settings": {"run_as_user": 0}}, "run_as_user"),
        ("", {"settings": {"gpu": {"image": "two words"}}}, "is no image"),
        ("", {"settings": {"cpu": {"env": {"A B": "1"}}}}, "is no variable"),
        ("", {"settings": {"cpu": {"mounts": [{"path": "/a"}]}}}, "one of host_path"),
        ("", {"settings": {"cpu": {"mounts": [{"path": "/a", "clam": "b"}]}}}, "mean claim?"),
        ("", {"settings": {"model_roots": {"/a": "/b/../c"}}}, "is no absolute path"),
        ("", {"settings": {"model_cache": {"storage_class": "fast"}}}, "needs a size"),
        ("", {"settings": {"trusted_proxies": ["10.0.0.1/8"]}}, "mean 10.0.0.0/8?"),
        ("", {"namespace": "other"}, "in the region's VPC"),
        ("resource-groups/default/", {"memory": "2GiB"}, "Unknown field"),
        ("resource-groups/default/", {"node_selector": {"a b": "c"}}, "is no label"),
        ("resource-groups/default/", {"tolerations": [{"value": "a"}]}, "the taint's key"),
        ("resource-groups/default/", {"gpu_resource": "memory"}, "is no GPU resource"),
        ("vpcs/default/", {"namespace": "Not_one"}, "is no namespace"),
        ("vpcs/default/vswitches/default/", {"cidr": "10.0.0.0/24"}, "Unknown field"),
    ],
)
def test_what_kubernetes_would_refuse_later_is_refused_now(rest, cluster, path, body, said):
    before = rest("get", CLOUD + path)
    assert said in str(rest("patch", CLOUD + path, body, status=400))
    assert rest("get", CLOUD + path) == before


def test_replies_follow_the_schema_and_can_be_sent_back(rest, cluster):
    cluster.add_node("a", gpus=1)
    schema = rest("get", "schema/")
    for path, name, patch in (
        ("", "ShownRegion", {"settings": {"model_cache": {"size": "200GiB"}}}),
        ("resource-groups/default/", "ShownResourceGroup", {"tolerations": [GPU_TAINT]}),
        ("vpcs/default/", "VpcSettings", {"namespace": "other"}),
        ("vpcs/default/vswitches/default/", "VSwitchSettings", {"zone": "east"}),
    ):
        reply = rest("patch", CLOUD + path, patch)
        assert reply.items() >= patch.items()
        Draft202012Validator(schema | {"$ref": f"#/components/schemas/{name}"}).validate(reply)
        assert rest("patch", CLOUD + path, reply) == reply


def test_forms_show_the_fields_of_their_regions_kind(cluster, as_administrator, rest):
    def fields(page):
        controls = as_administrator.get(f"/administration/regions/{page}/").context["controls"]
        return " ".join(each["input"].name for each in controls)

    assert fields("new") == "name title runtime kubeconfig namespace settings"
    assert (fields("local/edit"), fields("cloud/edit")) == ("title", "title kubeconfig settings")
    assert (fields("local/vpcs/new"), fields("cloud/vpcs/new")) == ("name cidr", "name namespace")
    assert fields("cloud/vpcs/default/vswitches/new") == "name zone"

    page = f"/administration/{CLOUD}resource-groups/new/"
    form = {
        "name": "gpu",
        "node_selector": "pool: a",
        "tolerations": "- {key: a, operator: exists}",
    }
    assert "operator: Input should be" in as_administrator.post(page, form).text
    assert "Line 1" in as_administrator.post(page, form | {"tolerations": "a: b: c"}).text
    as_administrator.post(page, form | {"tolerations": ""})
    assert rest("get", f"{CLOUD}resource-groups/gpu/")["node_selector"] == {"pool": "a"}


def test_the_check_names_each_permission_that_is_missing_with_lines_to_grant_it(
    rest, cluster, findings
):
    cluster.add_node("a")
    assert rest("get", f"{CLOUD}check/")["ready"]
    cluster.denied = {(verb, "secrets", "keepwarm") for verb in ("get", "patch")}
    cluster.denied |= {("list", "pods", None)}

    assert (
        findings()["Namespace keepwarm"] == "missing: There, Keepwarm may not get, patch secrets."
    )
    assert findings()["Permissions across the cluster"].startswith("warning: Keepwarm may not list")
    report = rest("get", f"{CLOUD}check/")
    assert not report["ready"]
    assert '{kind: User, name: "system:serviceaccount:ops:keepwarm"}' in report["remedy"]


def test_the_check_says_what_nodes_and_gpus_lack(rest, cluster, findings):
    assert findings()["Resource group default"] == "missing: The cluster has no node."
    cluster.add_node("a", gpus=4, taints=[GPU_TAINT])
    assert (
        "a has the taint nvidia.com/gpu=present:NoSchedule" in findings()["Resource group default"]
    )
    assert "group that tolerates nvidia.com/gpu=present:NoSchedule" in findings()["GPUs"]

    group = f"{CLOUD}resource-groups/default/"
    rest("patch", group, {"tolerations": [GPU_TAINT]})
    assert "lacks the label nvidia.com/gpu.memory" in findings()["Resource group default"]
    rest("patch", group, {"gpu_memory": "80GiB"})
    assert findings()["Resource group default"].startswith("ok: 1 node, 8 cores, 32.0 GiB, 4 ×")
    assert findings()["GPUs"] == "ok: Resource groups reach 4."


def test_the_check_says_what_the_version_and_the_settings_lack(rest, cluster, findings):
    cluster.add_node("a")
    cluster.version = "v1.29.4-eks-036c24b"
    wanted = {"model_cache": {"size": "9GiB"}, "pull_secrets": ["registry"]}
    rest("patch", CLOUD, {"settings": wanted})
    found = findings()
    assert found["Version"].startswith("missing: This is 1.29.4-eks-036c24b. Upgrade it")
    assert found["Model cache"].startswith("missing: The cluster has no default storage class.")
    assert found["Settings"] == "missing: Namespace keepwarm has no Secret registry."
    assert "Give pod_cidrs" in found["Pod addresses"]

    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    metadata = {"name": "disks", "annotations": default}
    cluster.storage_classes.append({"metadata": metadata, "provisioner": "csi.test"})
    assert findings()["Model cache"] == "ok: A claim of 9.0 GiB, of class disks."


def test_pages_do_not_wait_for_a_cluster_that_does_not_answer(
    cluster, as_administrator, monkeypatch
):
    answers = threading.Event()
    cluster.add_node("a")
    cluster.before_answering = answers.wait
    monkeypatch.setattr(survey, "_PATIENCE_SECONDS", 0.1)
    try:
        assert "Cannot be reached" in as_administrator.get("/").text
        assert "Unreachable" in as_administrator.get("/administration/regions/").text
        assert as_administrator.get(f"/administration/{CLOUD}resource-groups/").status_code == 200
    finally:
        answers.set()
    wait_for(lambda: "1 node, 8 cores" in as_administrator.get("/").text, 60)


def test_an_outage_keeps_what_was_last_seen(rest, cluster, findings, monkeypatch):
    def refuse():
        raise httpx2.ConnectError("Connection refused")

    def capacity():
        return rest("get", CLOUD)["capacity"]

    monkeypatch.setattr(survey, "_FRESH_SECONDS", 0)
    cluster.add_node("a")
    assert capacity()["nodes"] == 1
    cluster.before_answering = refuse
    assert "Connection refused" in wait_for(lambda: capacity()["trouble"], 60)
    assert capacity()["nodes"] == 1
    assert findings().keys() == {"Connection"}
    assert rest("get", CLOUD)["server"] == SERVER
