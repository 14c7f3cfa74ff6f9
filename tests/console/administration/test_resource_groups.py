import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from deployments import actions, allocation, ledger, planning
from deployments.errors import Refused
from deployments.fit.resources import Amount, Capacity
from deployments.models import Pod, Role, Status
from deployments.runtimes.local import machine
from deployments.units import GIB

GROUPS = "regions/local/resource-groups/"


@pytest.fixture
def deploy(workspace, model):
    def deployed(name, group="default", cache="16MiB", **more):
        spec = {"name": name, "model": model, "resource_group": group}
        return actions.deploy(workspace, spec | {"context_cache": {"capacity": cache}} | more)

    return deployed


def test_memory_that_a_group_sets_aside_is_no_one_elses(rest, deploy):
    rest("post", GROUPS, {"name": "team", "memory": "10GiB"})
    assert rest("get", f"{GROUPS}default/")["total"]["memory"] == 6 * GIB
    with pytest.raises(Refused, match=r"has 6\.0 GiB free"):
        deploy("a", cache="5GiB")
    deploy("a", "team", cache="5GiB")
    assert rest("get", f"{GROUPS}default/")["free"]["memory"] == 6 * GIB
    assert (
        "leave 6.0 GiB" in rest.refused("post", GROUPS, {"name": "b", "memory": "7GiB"})["memory"]
    )


def test_groups_that_set_nothing_aside_do_not_each_get_the_whole_machine(rest, deploy):
    rest("post", GROUPS, {"name": "team"})
    deploy("a", cache="9GiB")
    with pytest.raises(Refused, match="Needs"):
        deploy("b", "team", cache="9GiB")


def test_shared_memory_and_a_machine_that_has_shrunk_bound_all_groups(rest, deploy, monkeypatch):
    rest("post", GROUPS, {"name": "a", "memory": "8GiB"})
    rest("post", GROUPS, {"name": "b", "memory": "8GiB"})
    deploy("a", "a", cache="3GiB")
    for memory, shared, said in ((16, 4, "/dev/shm"), (10, 16, "of RAM")):
        smaller = Capacity((0, 1), memory * GIB, shared * GIB)
        monkeypatch.setattr(machine, "capacity", lambda smaller=smaller: smaller)
        with pytest.raises(Refused, match=said):
            deploy("b", "b", cache="3GiB")


def test_memory_cannot_be_taken_from_running_services(rest, deploy):
    service = deploy("a", cache="9GiB")
    assert "Stop some" in rest.refused("post", GROUPS, {"name": "b", "memory": "8GiB"})["memory"]
    assert "Stop some" in rest.refused("patch", f"{GROUPS}default/", {"memory": "8GiB"})["memory"]
    assert [group["memory"] for group in rest("get", GROUPS)["results"]] == [None]
    actions.stop(service)
    rest("post", GROUPS, {"name": "b", "memory": "8GiB"})


def test_a_gpu_belongs_to_one_group_and_stays_with_its_pod(rest, gpus, deploy):
    rest("post", GROUPS, {"name": "team", "gpus": gpus[::3]})
    assert "belongs to" in rest.refused("post", GROUPS, {"name": "b", "gpus": gpus[:1]})["gpus"]
    assert "no GPU" in rest.refused("post", GROUPS, {"name": "b", "gpus": ["GPU-9"]})["gpus"]

    assert allocation.add_pod(deploy("a"), Role.INFERENCE).gpus == ["GPU-1"]
    assert "Pod a-1" in rest.refused("post", GROUPS, {"name": "b", "gpus": ["GPU-1"]})["gpus"]
    deploy("b")  # promised the other shared one, though it has no pod yet
    assert "1 of the 2" in rest.refused("post", GROUPS, {"name": "b", "gpus": ["GPU-2"]})["gpus"]
    rest("post", GROUPS, {"name": "sharing"})
    with pytest.raises(Refused, match="which has 0 free"):
        deploy("c", "sharing")
    assert "sized for GPUs of 24.0 GiB" in rest.conflict("delete", f"{GROUPS}team/")


def test_a_cpu_group_leaves_the_gpus_alone(rest, gpus, deploy):
    rest("post", GROUPS, {"name": "plain", "cpu_only": True})
    assert deploy("a", "plain").sizing.device == "cpu"
    assert "cpu_only" in rest.refused("patch", f"{GROUPS}plain/", {"gpus": gpus[:1]})


@pytest.mark.parametrize("typed", ["0,2-3", " 3, 2 0", "0, 2 – 3,", [0, 2, 3]])
def test_pods_get_the_cores_that_were_typed(rest, deploy, typed):
    assert rest("post", GROUPS, {"name": "team", "cores": typed})["cores"] == "0,2-3"
    assert allocation.add_pod(deploy("a", "team", cores_per_pod=2), Role.INFERENCE).cores == [0, 2]
    assert "Pod a-1 uses 2" in rest.refused("patch", f"{GROUPS}team/", {"cores": "0-1"})["cores"]


@pytest.mark.parametrize("typed", [2, True, "3-1", "0-4", "two", "²"])
def test_cores_that_are_unclear_or_missing_are_refused(rest, typed):
    assert "cores" in rest.refused("post", GROUPS, {"name": "team", "cores": typed})


def test_a_service_counts_with_the_more_of_what_it_holds_and_was_promised(deploy):
    service = deploy("a")
    promised, group = planning.present_fit(service).reserved, service.resource_group
    assert allocation.room_in(group).taken == promised
    pods = [allocation.add_pod(service, Role.INFERENCE) for _ in range(3)]
    assert allocation.room_in(group).taken == service.sizing.pod * 3
    assert allocation.room_in(group, but=service).taken == Amount()

    actions.stop(service)
    Pod.objects.filter(pk__in=[pod.pk for pod in pods[1:]]).update(status=Status.STOPPED)
    assert allocation.room_in(group).taken == service.sizing.pod


def test_the_database_and_the_model_agree_on_which_pods_are_over(service):
    pod = allocation.add_pod(service, Role.INFERENCE)
    for pod.status in Status.values:
        for pod.has_served in (False, True):
            pod.save()
            assert ledger.live_pods().exists() != pod.is_over


def test_the_checks_take_no_more_queries_with_more_services(rest, workspace, deploy, monkeypatch):
    def queries():
        with CaptureQueriesContext(connection) as made:
            assert not planning.plan(workspace, first.spec, first.model, first).fit.problem
            allocation.add_pod(first, Role.INFERENCE)
        return len(made)

    monkeypatch.setattr(machine, "capacity", lambda: Capacity((0, 1), 512 * GIB, 512 * GIB))
    rest("patch", "workspaces/default/", {"max_pods": 100})
    first = deploy("first")
    few = queries()
    for number in range(5):
        rest("post", GROUPS, {"name": f"g{number}"})
        allocation.add_pod(deploy(f"s{number}", f"g{number}"), Role.INFERENCE)
    assert queries() == few
