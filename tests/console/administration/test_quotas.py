import pytest

from deployments import actions
from deployments.errors import Refused
from deployments.units import GIB, MIB

WORKSPACE = "workspaces/default/"


@pytest.fixture
def deploy(workspace, model):
    return lambda name, **more: actions.deploy(workspace, {"name": name, "model": model} | more)


def test_a_stopped_service_counts_as_a_service_and_a_deleted_one_does_not(rest, deploy):
    rest("patch", WORKSPACE, {"max_services": 1})
    first = actions.stop(deploy("a"))
    with pytest.raises(Refused, match=r"would come to 2, and its quota is 1\. Delete a service"):
        deploy("b")
    actions.delete(actions.start(first))
    deploy("b")


def test_pods_are_limited_on_deploy_scale_and_start(rest, deploy):
    rest("patch", WORKSPACE, {"max_pods": 3})
    first = deploy("a", replicas=2)
    with pytest.raises(Refused, match=r"would come to 4, and its quota is 3\. Set replicas to 1"):
        deploy("b", replicas=2)
    second = deploy("b")
    with pytest.raises(Refused, match="quota is 3"):
        actions.update(second, {"replicas": 2})
    with pytest.raises(Refused, match="Stop another service, or ask for a larger quota"):
        deploy("c")

    first = actions.stop(first)
    actions.update(second, {"replicas": 2})
    with pytest.raises(Refused, match="quota is 3"):
        actions.start(first)
    use = rest("get", WORKSPACE)["use"]
    assert (use["services"], use["pods"]) == (2, 2)


def test_an_edit_is_held_to_the_memory_quota_with_the_size_that_would_do(rest, deploy):
    rest("patch", WORKSPACE, {"max_memory": "5GiB"})
    service = deploy("a")
    with pytest.raises(Refused, match=r"quota is 5\.0 GiB\. Set context_cache") as refusal:
        actions.update(service, {"context_cache": {"capacity": "4GiB"}})
    advised = str(refusal.value).removesuffix(".").split()[-1]
    actions.update(service, {"context_cache": {"capacity": advised}})
    assert 5 * GIB - 32 * MIB < rest("get", WORKSPACE)["use"]["memory"] <= 5 * GIB


def test_automatic_sizes_stay_within_the_quota(rest, gpus, deploy):
    assert deploy("a").promised_memory > 20 * GIB
    used = rest("get", WORKSPACE)["use"]["memory"]
    rest("patch", WORKSPACE, {"max_memory": used + 10 * GIB})
    assert deploy("b").promised_memory <= 10 * GIB


def test_gpus_are_limited_for_each_workspace_apart(rest, gpus, deploy, model):
    rest("patch", WORKSPACE, {"max_gpus": 1})
    rest("post", "workspaces/", {"name": "other", "max_gpus": 2})
    rest("post", "workspaces/other/services/", {"name": "a", "model": model, "replicas": 2})
    deploy("a")
    with pytest.raises(Refused, match="GPUs in workspace default would come to 2"):
        deploy("b")


def test_under_a_lowered_quota_a_service_may_restart_and_shrink_but_not_grow(
    rest, deploy, as_administrator
):
    service = deploy("a", replicas=3)
    rest("patch", WORKSPACE, {"max_services": 0, "max_pods": 1, "max_memory": "1GiB"})
    page = as_administrator.get(f"/{WORKSPACE}settings/").text
    assert "3 of 1" in page
    assert "Over the limit" in page

    sizing = service.sizing
    service = actions.update(actions.restart(service), {"replicas": 2})
    assert service.sizing == sizing
    with pytest.raises(Refused, match="quota is 1"):
        actions.update(service, {"replicas": 3})
    rest("patch", WORKSPACE, {"max_pods": None, "max_memory": None})
    actions.update(service, {"replicas": 3})
