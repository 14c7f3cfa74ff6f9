"""Statuses that a test cluster passes through too quickly, or never has."""

import pytest

from deployments.runtimes.kubernetes import instances

RUNNING = {"running": {"startedAt": "2027-01-01T00:00:00Z"}}
BACKING_OFF = {"waiting": {"reason": "CrashLoopBackOff"}}
CRASHED, DONE = {"terminated": {"exitCode": 1}}, {"terminated": {"exitCode": 0}}


def container(state, last=None, restarts=0, name="main"):
    return {"name": name, "state": state, "lastState": last or {}, "restartCount": restarts}


def instance(*containers, phase="Running", **metadata):
    status = {"phase": phase, "containerStatuses": list(containers)}
    return {"metadata": {"creationTimestamp": "2027-01-01T00:00:00Z"} | metadata, "status": status}


@pytest.mark.parametrize(
    ("status", "exits", "log_is_previous"),
    [
        (container(RUNNING), 0, None),
        (container(CRASHED), 1, False),
        (container(DONE), 1, False),
        (container(BACKING_OFF, CRASHED), 1, True),
        (container(RUNNING, CRASHED, restarts=1), 1, True),
        (container(CRASHED, CRASHED, restarts=1), 2, False),
        (container(DONE, name="download"), 0, None),
        (container(CRASHED, name="download"), 1, False),
        (container(CRASHED, restarts=5, name="injected"), 0, None),
    ],
)
def test_an_exit_counts_once_from_the_moment_that_it_happens(status, exits, log_is_previous):
    seen = instance(status)
    assert instances.exits(seen) == exits
    assert getattr(instances.last_exit(seen), "is_replaced", None) == log_is_previous


def test_a_pod_on_a_lost_node_or_an_evicted_one_holds_nothing_up():
    lost, evicted = instance(deletionTimestamp="2020-01-01T00:00:00Z"), instance(phase="Failed")
    assert not instances.is_alive(lost)
    assert instances.current([lost, evicted]) is None
    evicted["status"] |= {"reason": "Evicted", "message": "The node was low on memory. "}
    assert instances.why_gone(evicted) == "Its node evicted it: The node was low on memory."


def test_a_volume_that_cannot_be_mounted_is_named_by_the_latest_event():
    events = [
        {
            "reason": "FailedMount",
            "message": "No such secret",
            "lastTimestamp": "2027-01-01T00:01Z",
        },
        {"reason": "FailedScheduling", "message": "No node", "lastTimestamp": "2027-01-01T00:02Z"},
    ]
    assert instances.trouble_in_events(events) == "Its node cannot set it up: No such secret."
    assert instances.trouble_in_events(events[1:]) == ""
