"""What people do to a service, with the stand-in engine and a console outside the cluster."""

import json
from pathlib import Path

import openai
import pytest

from deployments import actions, keys
from deployments.models import Role, Status
from deployments.runtimes.kubernetes.kinds import KINDS
from deployments.runtimes.kubernetes.settings import settings_of
from tests.standin.engine import ANSWER
from tests.standin.model import write_embedder
from tests.support.install import ask, steady_traffic
from tests.support.passes import reconcile_to, reconcile_until
from tests.support.places import ApiClient
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(900)]

API = "/api/v1/workspaces/default/services/bot/"


@pytest.fixture
def root(cluster_workspace, django_user_model):
    return ApiClient(django_user_model.objects.create_superuser("root"))


def names(service, role=Role.INFERENCE):
    return sorted(service.pods.filter(role=role).values_list("name", flat=True))


def instances(namespace, role):
    return [pod["metadata"]["name"] for pod in namespace.pods(f"-lkeepwarm.io/role={role}")]


def cache_status(client):
    reply = client.chat.completions.with_raw_response.create(
        model="bot", messages=[{"role": "user", "content": "Hello"}], temperature=0, max_tokens=8
    )
    return reply.headers["cache-status"]


def test_keys_figures_logs_the_playground_and_the_result_cache_work_and_deleting_leaves_nothing(
    deploy, client_of, namespace, root, model, writes
):
    embedder = str(write_embedder(Path(model).with_name("embedder")))
    cache = {"enabled": True, "shards": 2, "match": "semantic", "embedder": embedder}
    service = reconcile_to(deploy(result_cache=cache), Status.RUNNING)
    client = client_of(service)

    reconcile_until(service, lambda _: "; hit" in cache_status(client))
    receipt = root.send("post", f"{API}result-cache/invalidate/").json()
    assert receipt["generation"] > 0
    reconcile_to(service, Status.RUNNING)
    assert "; hit" not in cache_status(client)

    def played():
        chat = {"messages": [{"role": "user", "content": "Hi"}]}
        reconcile_to(service, Status.RUNNING)
        events = root.send("post", f"{API}playground/", chat).getvalue().decode()
        return "event: done" in events

    wait_for(played, 120, 1)
    reconcile_until(
        service, lambda _: root.get(f"{API}metrics/").json()["prompt_tokens"]["computed"]
    )
    log = root.get(f"{API}pods/bot-1/log/").json()
    assert "listens" in log["runs"][0]
    assert "inference.engine.server" in log["command"]

    def wrote_nothing(seen):
        made, writes[:] = list(writes), []
        return seen.status == Status.RUNNING and not made

    reconcile_until(service, wrote_nothing)

    keys.revoke_key(service.keys.get())
    reconcile_to(service, Status.RUNNING)
    with pytest.raises(openai.AuthenticationError):
        ask(client, "bot")

    reconcile_until(actions.delete(service), lambda seen: seen is None)
    kinds = ",".join([*KINDS, "pods", "replicasets", "endpointslices"])
    wait_for(lambda: not namespace.get(kinds), 120, 0.5)


def test_no_request_fails_through_scaling_an_update_and_the_loss_of_a_pod_and_a_router(
    deploy, client_of, namespace, model
):
    Path(model, "standin.json").write_text(json.dumps({"seconds_per_token": 0.05}))
    service = reconcile_to(deploy(), Status.RUNNING)
    client = client_of(service)

    with steady_traffic(client, "bot", pause=0.1):
        # With no pass, as if the console were down. The only pod waits for its successor.
        (only,) = instances(namespace, Role.INFERENCE)
        namespace.kubectl("delete", "pod", only)
        service = reconcile_until(
            service,
            lambda seen: seen.status == Status.RUNNING and seen.pods.get(name="bot-1").restarts,
        )
        assert any("was deleted or evicted" in str(event) for event in service.events.all())

        service = actions.update(service, {"replicas": 2, "router": {"replicas": 2}})
        service = reconcile_to(service, Status.RUNNING)
        replaced = instances(namespace, Role.INFERENCE)
        namespace.kubectl("delete", "pod", "--wait=false", instances(namespace, Role.ROUTER)[0])

        changes = {"replicas": 1, "router": {"replicas": 1}, "engine": {"max_num_seqs": 8}}
        service = reconcile_to(actions.update(service, changes), Status.RUNNING)

    assert len(names(service)) == len(names(service, Role.ROUTER)) == 1
    (heir,) = instances(namespace, Role.INFERENCE)
    assert len(replaced) == 2
    assert heir not in replaced
    wait_for(lambda: "Inherited" in namespace.kubectl("logs", heir), 60, 1)


def test_a_public_service_sees_callers_through_a_proxy_and_comes_back_after_a_stop(
    deploy, client_of, namespace, change_region
):
    service = deploy(network={"public": True}, context_cache={"enabled": False})
    service = reconcile_to(service, Status.RUNNING)
    node = namespace.pods()[0]["status"]["hostIP"]
    assert service.endpoint.startswith(f"http://{node}:3")
    client = client_of(service)
    assert ask(client, "bot", max_tokens=64) == ANSWER

    proxied = client.with_options(default_headers={"X-Forwarded-For": "192.0.2.7"})
    service.security_group.sources = ["192.0.2.0/24"]
    service.security_group.save()
    service = reconcile_to(service, Status.RUNNING)
    with pytest.raises(openai.PermissionDeniedError, match="does not admit"):
        ask(proxied, "bot")
    # The node's own calls reach a pod from an address of the node in the pods' range.
    change_region(trusted_proxies=[node, *settings_of(service.workspace.region).pod_cidrs])
    service = reconcile_to(service, Status.RUNNING)
    assert ask(proxied, "bot", max_tokens=64) == ANSWER

    service = reconcile_to(actions.stop(service), Status.STOPPED)
    assert not namespace.get("deployments")
    service = reconcile_to(actions.start(service), Status.RUNNING)
    service = reconcile_to(actions.update(service, {"network": {"public": False}}), Status.RUNNING)
    assert service.endpoint.endswith(f".{namespace.name}.svc:18080/v1")
    assert {each["spec"]["type"] for each in namespace.get("services")} == {"ClusterIP"}
