import pytest

from deployments.models import Pod, Role, Status
from deployments.reconciler.status import Sight, judge
from deployments.runtimes.interface import Preparation

DONE, BROKEN = Preparation(done=True), Preparation(error="It is gated.")


def pod(name, status, has_served=True):
    return Pod(name=name, role=Role.INFERENCE, status=status, has_served=has_served, reason="Why.")


def verdict(previous, *pods, preparation=DONE, **seen):
    pods = [*pods, Pod(name="router", role=Role.ROUTER, status=Status.RUNNING)]
    return judge(
        Sight(
            previous=previous,
            replicas=2,
            pods=pods,
            in_service=frozenset(pod.name for pod in pods if pod.status == Status.RUNNING),
            outdated=frozenset(pod.name for pod in pods if pod.name.startswith("old")),
            complete=True,
            preparation=preparation,
            **seen,
        )
    )


UP, OTHER_UP = pod("a", Status.RUNNING), pod("b", Status.RUNNING)
RESTARTING, NEVER_STARTED = pod("b", Status.STARTING), pod("c", Status.FAILED, has_served=False)


@pytest.mark.parametrize(
    ("previous", "pods", "status"),
    [
        (Status.STARTING, [UP, OTHER_UP], Status.RUNNING),
        (Status.STARTING, [UP, RESTARTING], Status.STARTING),
        (Status.RUNNING, [UP, RESTARTING], Status.DEGRADED),
        (Status.RUNNING, [RESTARTING], Status.STARTING),
        (Status.SCALING, [UP, RESTARTING], Status.SCALING),
        (Status.UPDATING, [UP, pod("old", Status.RUNNING)], Status.UPDATING),
        (Status.STARTING, [UP, NEVER_STARTED], Status.DEGRADED),
        (Status.STARTING, [RESTARTING, NEVER_STARTED], Status.STARTING),
    ],
)
def test_the_status_follows_from_the_pods_and_what_was_under_way(previous, pods, status):
    assert verdict(previous, *pods).status == status


def test_only_a_service_whose_pods_never_served_is_given_up():
    assert verdict(Status.STARTING, NEVER_STARTED).gives_up
    crashing = verdict(Status.DEGRADED, pod("a", Status.FAILED))
    assert (crashing.status, crashing.gives_up) == (Status.FAILED, False)


@pytest.mark.parametrize(
    ("pods", "status"),
    [
        ([], Status.FAILED),
        ([RESTARTING], Status.FAILED),
        ([pod("old", Status.RUNNING)], Status.DEGRADED),
    ],
)
def test_a_download_that_fails_is_the_reason(pods, status):
    found = verdict(Status.STARTING, *pods, preparation=BROKEN)
    assert found.status == status
    assert found.reason.endswith("It is gated.")


def test_an_old_pod_may_come_back_although_the_new_model_cannot_be_had():
    found = verdict(Status.STARTING, pod("old", Status.STARTING), preparation=BROKEN)
    assert (found.status, found.gives_up) == (Status.STARTING, False)


def test_a_routers_complaint_degrades_a_service_whose_pods_all_run():
    found = verdict(Status.RUNNING, UP, OTHER_UP, problems=["Block sizes differ."])
    assert (found.status, found.reason) == (Status.DEGRADED, "Block sizes differ.")


def test_an_embedder_that_cannot_be_had_degrades_the_service_and_does_not_end_it():
    old = Pod(name="old", role=Role.EMBEDDER, status=Status.RUNNING)
    for pods in ([UP], [UP, old]):
        found = verdict(Status.UPDATING, *pods, embedder_preparation=BROKEN)
        assert (found.status, found.gives_up) == (Status.DEGRADED, False)
        assert found.reason.endswith("It is gated.")


def test_the_embedders_download_is_shown_with_its_progress():
    found = verdict(Status.UPDATING, UP, embedder_preparation=Preparation("Downloading", 0.5))
    assert (found.status, found.progress) == (Status.UPDATING, 0.5)
    assert "embedder" in found.reason


def test_a_service_does_not_count_as_running_until_its_shards_are_a_cluster():
    assert verdict(Status.STARTING, UP, shards_apart=True).status == Status.STARTING
    assert verdict(Status.RUNNING, UP, shards_apart=True).status == Status.DEGRADED


def test_a_new_pod_that_fails_stops_an_update_and_an_old_one_does_not():
    assert verdict(Status.UPDATING, pod("old", Status.RUNNING), NEVER_STARTED).stuck
    cure = verdict(Status.UPDATING, UP, pod("old", Status.FAILED), RESTARTING)
    assert (cure.status, cure.stuck) == (Status.UPDATING, False)
