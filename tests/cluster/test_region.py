"""Adding a real cluster as a region, with the lines that the console shows."""

import json
import os
import secrets
import subprocess

import pytest
from django.utils.html import escape

from console.administration import scripts
from deployments.models import Region
from deployments.runtimes.kubernetes.connection import client_of
from deployments.runtimes.kubernetes.survey import read_hosts
from deployments.units import MIB
from tests.support.cluster import EMPTY_IMAGE, KUBECONFIG_VARIABLE, kubectl
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(600)]

REGION = "/api/v1/regions/cloud/"


@pytest.fixture
def name():
    """For a namespace, and with -lab for a second."""
    yield (name := f"keepwarm-test-{secrets.token_hex(4)}")
    kubectl(
        *("delete", "--wait=false", "--ignore-not-found"),
        *(f"namespace/{name}", f"namespace/{name}-lab"),
        *(f"{kind}/keepwarm:{name}:keepwarm" for kind in ("clusterrole", "clusterrolebinding")),
    )


@pytest.fixture
def shell(tmp_path):
    def run(lines):
        environment = os.environ | {"KUBECONFIG": os.environ[KUBECONFIG_VARIABLE]}
        subprocess.run(["sh", "-ec", lines], cwd=tmp_path, env=environment, check=True)

    return run


@pytest.fixture
def add_region(as_administrator):
    def add(kubeconfig, **fields):
        body = {"name": "cloud", "runtime": "kubernetes", "kubeconfig": kubeconfig, **fields}
        reply = as_administrator.send("post", "/api/v1/regions/", body)
        assert reply.status_code == 201, reply.text

    return add


@pytest.fixture
def check(as_administrator):
    def answered():
        reply = as_administrator.get(f"{REGION}check/")
        return "does not answer in time" not in reply.text and reply.json()

    return lambda: wait_for(answered, 120, 1)


def missing_in(report):
    return {f["subject"]: f["detail"] for f in report["findings"] if f["verdict"] == "missing"}


def own_kubeconfig():
    return json.loads(kubectl("config", "view", "--flatten", "--minify", "-o", "json"))


def test_the_consoles_lines_make_an_account_and_then_open_a_second_vpc_to_it(
    as_administrator, name, shell, tmp_path, add_region, check
):
    assert (
        escape(scripts.new_account()) in as_administrator.get("/administration/regions/new/").text
    )
    shell(scripts.new_account(name))
    file = tmp_path / "keepwarm.kubeconfig"
    assert file.stat().st_mode & 0o077 == 0
    add_region(file.read_text())

    report = wait_for(lambda: (report := check())["ready"] and report, 120, 1)
    assert report["remedy"] is None
    assert f"system:serviceaccount:{name}:keepwarm" in str(report["findings"])
    assert wait_for(lambda: as_administrator.get(REGION).json()["capacity"]["memory"], 120, 1)

    as_administrator.send("post", f"{REGION}vpcs/", {"name": "lab", "namespace": f"{name}-lab"})
    report = check()
    ((subject, detail),) = missing_in(report).items()
    assert subject == f"Namespace {name}-lab"
    assert "may not get, list, create, patch, delete deployments, services, secrets" in detail
    shell(report["remedy"])
    wait_for(lambda: check()["ready"], 120, 1)


def test_the_check_tells_a_missing_namespace_from_bad_credentials_and_a_bad_certificate(
    as_administrator, name, add_region, check
):
    def missing_with(config):
        as_administrator.send("patch", REGION, {"kubeconfig": json.dumps(config)})
        return missing_in(check())

    config = own_kubeconfig()
    add_region(json.dumps(config), namespace=name)
    assert missing_in(check()) == {f"Namespace {name}": "It does not exist."}

    config["users"][0]["user"] = {"token": "expired"}
    assert "does not accept" in missing_with(config)["Credentials"]
    del config["clusters"][0]["cluster"]["certificate-authority-data"]
    assert "is not trusted" in missing_with(config)["Certificate"]


def test_another_programs_pod_is_counted_on_its_node(namespace, add_region):
    add_region(json.dumps(own_kubeconfig()), namespace=namespace.name)
    node = namespace.get("nodes")[0]["metadata"]["name"]
    container = {"name": "idle", "image": f"{EMPTY_IMAGE}-absent", "imagePullPolicy": "Never"}
    container["resources"] = {"requests": {"cpu": "0.01", "memory": "5Mi"}}
    spec = {"nodeName": node, "containers": [container], "terminationGracePeriodSeconds": 0}
    namespace.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "idle"}, "spec": spec})

    hosts = {host.name: host for host in read_hosts(client_of(Region.objects.get(name="cloud")))}
    assert hosts[node].requests[namespace.name, "", ""] == {"cpu": 10, "memory": 5 * MIB}
