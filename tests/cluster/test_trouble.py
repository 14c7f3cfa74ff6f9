"""What goes wrong in a cluster, as a service's page tells it."""

import json
from pathlib import Path

import openai
import pytest

from deployments import hub_tokens, keys
from deployments.errors import SetupError
from deployments.models import Status
from deployments.runtimes.kubernetes import connection
from deployments.runtimes.kubernetes.kubeconfig import read_kubeconfig
from deployments.runtimes.logs import LogQuery, LogRun
from deployments.runtimes.registry import runtime_of
from tests.support.cluster import EMPTY_IMAGE
from tests.support.hub import running_hub
from tests.support.passes import reconcile_to, reconcile_until
from tests.support.waiting import free_port, wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(900)]

NO_CACHE = {"enabled": False}


def test_a_quota_and_an_image_are_each_named_and_the_service_runs_once_they_are_put_right(
    deploy, namespace, change_region
):
    change_region("cpu", image="localhost/missing:test")
    namespace.kubectl("create", "quota", "small", "--hard=requests.memory=1Gi")
    wait_for(lambda: namespace.one("quota", "small")["status"].get("used"), 120)  # and so in force
    service = deploy(context_cache=NO_CACHE)
    reconcile_to(service, Status.WAITING, "bot-1: It would exceed the namespace's quota small")

    namespace.kubectl("delete", "quota", "small")
    reconcile_to(service, Status.WAITING, "cannot get the image localhost/missing:test")

    change_region("cpu", image=EMPTY_IMAGE)
    reconcile_to(service, Status.RUNNING)


def test_a_container_that_outgrows_its_memory_says_so(deploy, change_region, model):
    glutton = Path(model).with_name("glutton")
    glutton.write_text("#!/bin/sh\nexec tail /dev/zero\n")
    glutton.chmod(0o755)
    mounts = [{"path": str(path), "host_path": str(path)} for path in ("/usr", glutton)]
    change_region("redis", program=str(glutton), mounts=mounts)
    reconcile_to(deploy(), Status.DEGRADED, "It ran out of memory, and was killed at its limit")


def test_an_engine_that_cannot_start_fails_with_its_cause_and_its_log_outlasts_it(
    deploy, model, namespace
):
    Path(model, "standin.json").write_text(json.dumps({"fail": "No room"}))
    service = reconcile_to(deploy(context_cache=NO_CACHE), Status.FAILED, "ValueError: No room")
    pod = service.pods.get(name="bot-1")
    reconcile_until(service, lambda _: not namespace.get("pods", "-lkeepwarm.io/role=inference"))
    log = runtime_of(service.workspace.region).read_log(pod, LogQuery(LogRun.FIRST))
    assert "ValueError: No room" in log.lines


def test_a_private_model_is_downloaded_and_an_api_out_of_reach_restarts_nothing(
    deploy, cluster_workspace, namespace, change_region, hub, tmp_path, client_of
):
    node = namespace.get("nodes")[0]["status"]["addresses"][0]["address"]
    hub_tokens.set_token(cluster_workspace, "hf_of_the_team")
    with running_hub(tmp_path / "mirror", node) as mirror:
        for each in (hub, mirror):
            each.publish("acme/tiny")
            each.private["acme/tiny"] = "hf_of_the_team"
        change_region("router", env={"HF_ENDPOINT": mirror.url})
        service = reconcile_to(deploy(model="acme/tiny", context_cache=NO_CACHE), Status.RUNNING)
    running = {pod["metadata"]["uid"] for pod in namespace.pods()}

    client = client_of(service)

    def connect(kubeconfig):
        connection.set_credentials(cluster_workspace.region, read_kubeconfig(kubeconfig))
        cluster_workspace.region.save()

    elsewhere = json.loads(namespace.kubeconfig)
    elsewhere["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{free_port()}"
    connect(json.dumps(elsewhere))
    service = reconcile_to(service, Status.DEGRADED, "The cluster's API cannot be reached")
    (said,) = runtime_of(cluster_workspace.region).log(service.pods.get(name="bot-1"))
    assert said.startswith("The log cannot be read now.")
    with pytest.raises(SetupError, match="is revoked, but bot-router-1 may accept it"):
        keys.revoke_key(service.keys.get())

    connect(namespace.kubeconfig)
    reconcile_to(service, Status.RUNNING)
    assert {pod["metadata"]["uid"] for pod in namespace.pods()} == running

    def is_refused(_):
        try:
            client.models.list()
        except openai.AuthenticationError:
            return True
        return False

    reconcile_until(service, is_refused)
