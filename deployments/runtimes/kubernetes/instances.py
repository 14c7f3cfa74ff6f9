"""Reads the status of Kubernetes' pods, each an instance of one of ours. Pure functions."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from lightkube.utils.quantity import parse_quantity

from deployments.runtimes.kubernetes.names import DOWNLOAD, MAIN, Manifest
from deployments.units import show_size

_IMAGE_FAULTS = {"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}
_CREATION_FAULTS = {"CreateContainerConfigError", "CreateContainerError"}
_LOST_SECONDS = 60  # past its grace period: its node is gone, and may never confirm the end
_SLOW_SECONDS = 10
_LONGEST_MESSAGE = 500


class Exit(NamedTuple):
    container: str
    is_replaced: bool  # another run of the container has taken its place
    is_first: bool  # and so is replaced at once, with no back-off
    cause: str  # empty unless Kubernetes knows more than the log


def is_alive(instance: Manifest) -> bool:
    deadline = instance["metadata"].get("deletionTimestamp")
    is_lost = deadline and _seconds_since(deadline) > _LOST_SECONDS
    return not is_lost and instance["status"].get("phase") not in ("Succeeded", "Failed")


def is_leaving(instance: Manifest) -> bool:
    return "deletionTimestamp" in instance["metadata"]


def is_ready(instance: Manifest) -> bool:
    return _condition(instance, "Ready").get("status") == "True"


def serving(instances: Iterable[Manifest]) -> Manifest | None:
    """The one that the pod's Service would choose."""
    ready = (each for each in instances if is_alive(each) and is_ready(each))
    return min(ready, key=is_leaving, default=None)


def current(instances: Iterable[Manifest]) -> Manifest | None:
    """The oldest that stays. A second one comes of an edit by hand, which will be undone."""
    staying = (each for each in instances if is_alive(each) and not is_leaving(each))
    return min(staying, key=lambda each: each["metadata"]["creationTimestamp"], default=None)


def exits(instance: Manifest) -> int:
    return sum(each["restartCount"] + _awaits_restart(each) for each in _containers(instance))


def last_exit(instance: Manifest) -> Exit | None:
    for status in reversed(_containers(instance)):
        if _awaits_restart(status) or status["restartCount"]:
            is_replaced = not (_awaits_restart(status) and "terminated" in status["state"])
            ended = status.get("lastState" if is_replaced else "state", {}).get("terminated", {})
            is_first = not status["restartCount"]
            return Exit(status["name"], is_replaced, is_first, _cause(instance, ended))
    return None


def why_gone(instance: Manifest | None) -> str:
    if instance and instance["status"].get("reason") == "Evicted":
        return f"Its node evicted it: {_sentence(instance['status'].get('message', ''))}"
    return "It was deleted or evicted, and Kubernetes replaces it."


def active_container(instance: Manifest) -> str | None:
    """The last that has run."""
    begun = [
        status["name"]
        for status in _containers(instance)
        if "waiting" not in status["state"] or "terminated" in status.get("lastState", {})
    ]
    return str(begun[-1]) if begun else None


def seconds_running(instance: Manifest) -> float:
    running = [
        each["state"]["running"] for each in _containers(instance) if "running" in each["state"]
    ]
    return _seconds_since(running[-1]["startedAt"]) if running else 0


def is_slow_to_begin(instance: Manifest) -> bool:
    """It has a node, and no container. Only events tell why."""
    began = instance["status"].get("startTime")
    return bool(began and not active_container(instance) and _seconds_since(began) > _SLOW_SECONDS)


def trouble_of(deployment: Manifest, instance: Manifest | None) -> str:
    if not instance:
        return _refusal(_condition(deployment, "ReplicaFailure").get("message", ""))
    scheduled = _condition(instance, "PodScheduled")
    if scheduled.get("status") == "False":
        why = re.split(r" preemption: | no new claims", scheduled.get("message", ""))[0]
        return (
            f"No node can take it: {_sentence(why)} "
            "Add or free a node, or check the resource group and the vSwitch."
        )
    for status in _containers(instance):
        waiting = status["state"].get("waiting", {})
        said = _sentence(waiting.get("message", ""))
        if waiting.get("reason") in _IMAGE_FAULTS:
            return (
                f"Its node cannot get the image {status['image']}. Check the image and the pull "
                f"secrets in the region's settings. Kubernetes says: {said}"
            )
        if waiting.get("reason") in _CREATION_FAULTS:
            return f"Its container cannot be made: {said}"
    return ""


def trouble_in_events(warnings: Iterable[Manifest]) -> str:
    of_node = (event for event in warnings if event.get("reason") != "FailedScheduling")
    latest = max(of_node, key=lambda event: str(event.get("lastTimestamp")), default=None)
    return f"Its node cannot set it up: {_sentence(latest['message'])}" if latest else ""


def _refusal(message: str) -> str:
    why = _sentence(message.rpartition("is forbidden: ")[2])
    if why.startswith("exceeded quota: "):
        quota = why.removeprefix("exceeded quota: ")
        return (
            f"It would exceed the namespace's quota {quota} "
            "Raise the quota, or make the service smaller."
        )
    return message and f"The cluster refuses it: {why}"


def _cause(instance: Manifest, ended: Manifest) -> str:
    if ended.get("reason") == "OOMKilled":
        limit = parse_quantity(instance["spec"]["containers"][0]["resources"]["limits"]["memory"])
        return f"It ran out of memory, and was killed at its limit of {show_size(int(limit or 0))}."
    if ended.get("reason") == "StartError":
        return f"Its program cannot be run: {_sentence(ended.get('message', ''))}"
    return ""


def _containers(instance: Manifest) -> list[Manifest]:
    """In the order in which they run. Those that the cluster has injected are not our concern."""
    status = instance["status"]
    every = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    return [{"state": {}} | each for each in every if each["name"] in (DOWNLOAD, MAIN)]


def _awaits_restart(status: Manifest) -> bool:
    state = status["state"]
    if "terminated" in state:
        return bool(status["name"] == MAIN or state["terminated"]["exitCode"])
    return "waiting" in state and "terminated" in status.get("lastState", {})


def _condition(live: Manifest, kind: str) -> Manifest:
    conditions = live.get("status", {}).get("conditions", ())
    return next((each for each in conditions if each["type"] == kind), {})


def _seconds_since(moment: str) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()


def _sentence(message: str) -> str:
    return message[:_LONGEST_MESSAGE].rstrip(". ,") + "."
