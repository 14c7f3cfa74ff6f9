"""A service's status and reason, as a pure function of what a pass saw."""

from collections.abc import Sequence
from dataclasses import dataclass

from deployments.models import Pod, Role, Status
from deployments.runtimes.interface import NOTHING_TO_PREPARE, Preparation


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str
    progress: float | None = None
    gives_up: bool = False
    is_final: bool = False  # no pass is needed until someone acts
    stuck: bool = False  # it serves, but will not reach its spec by waiting


@dataclass(frozen=True)
class Sight:
    previous: Status
    replicas: int
    pods: Sequence[Pod]
    in_service: frozenset[str]  # pods that are running, and known to the routers if they must be
    outdated: frozenset[str]
    complete: bool  # every role has as many pods as asked for
    preparation: Preparation
    shortage: str | None = None
    problems: Sequence[str] = ()  # that routers or the region report
    step: str = ""  # of a pod that has yet to start its program
    embedder_preparation: Preparation = NOTHING_TO_PREPARE
    shards_apart: bool = False  # they all run, and are not yet one cluster
    files_changed: bool = False  # since the pods were started, while the result cache is on

    def of(self, role: Role) -> list[Pod]:
        return [pod for pod in self.pods if pod.role == role]

    def serves(self, role: Role) -> bool:
        return any(pod.name in self.in_service for pod in self.of(role))


def judge(sight: Sight) -> Verdict:
    serving = sight.serves(Role.INFERENCE) and sight.serves(Role.ROUTER)
    if verdict := _failure(sight, serving):
        return verdict
    changing = sight.previous in (Status.UPDATING, Status.SCALING)
    has_run = sight.previous in (Status.RUNNING, Status.DEGRADED)
    busy = sight.previous if changing else Status.STARTING
    if not (sight.preparation.done or sight.preparation.error or (serving and has_run)):
        status = Status.CREATING if sight.previous == Status.CREATING else busy
        return Verdict(status, f"{sight.preparation.step}…", sight.preparation.progress)
    if sight.shortage:
        return Verdict(Status.DEGRADED if serving else Status.WAITING, sight.shortage)

    unready = [pod for pod in sight.pods if pod.name not in sight.in_service]
    status, embedder = Status.DEGRADED if serving and has_run else busy, sight.embedder_preparation
    current = sight.in_service - sight.outdated
    has_embedder = any(pod.name in current for pod in sight.of(Role.EMBEDDER))
    if serving and not (embedder.done or has_embedder):
        if embedder.error:
            cause = f"Without its embedder, nothing is matched by meaning. {embedder.error}"
            return Verdict(Status.DEGRADED, cause, stuck=True)
        return Verdict(status, f"Preparing the embedder. {embedder.step}…", embedder.progress)
    if unready or sight.outdated or not sight.complete:
        return Verdict(status, *_under_way(sight, unready))
    if sight.shards_apart:
        return Verdict(status, "The shards of the result cache's Redis are joining into a cluster.")
    if sight.files_changed:
        return Verdict(
            Status.DEGRADED,
            "The model's files have changed since the pods started, so their answers are not "
            "cached. Restart the service.",
            stuck=True,
        )
    if sight.problems:
        return Verdict(Status.DEGRADED, " ".join(sight.problems))
    pods = "1 inference pod" if sight.replicas == 1 else f"{sight.replicas} inference pods"
    return Verdict(Status.RUNNING, f"Serving from {pods}.")


def _failure(sight: Sight, serving: bool) -> Verdict | None:
    # An outdated pod that fails is no verdict on the update, which may be its cure.
    failed = [p for p in sight.pods if p.status == Status.FAILED and p.name not in sight.outdated]
    cause = sight.preparation.error or next((f"{p.name}: {p.reason}" for p in failed), None)
    if not cause:
        return None
    if serving:
        stopped = "The update stopped, and the old pods go on serving. " if sight.outdated else ""
        return Verdict(Status.DEGRADED, stopped + cause, stuck=True)
    if sight.preparation.error and not any(
        pod.name in sight.outdated and pod.has_served and pod.status != Status.FAILED
        for pod in sight.of(Role.INFERENCE)
    ):
        return Verdict(Status.FAILED, cause, gives_up=True)
    for role in (Role.INFERENCE, Role.ROUTER):
        pods = sight.of(role)
        if pods and all(pod.status == Status.FAILED for pod in pods):
            # What has served before keeps trying, since its trouble may pass.
            return Verdict(Status.FAILED, cause, gives_up=all(pod.is_over for pod in pods))
    return None


def _under_way(sight: Sight, unready: Sequence[Pod]) -> tuple[str, float | None]:
    if troubled := [p for p in unready if p.reason and (p.has_served or p.silent_since)]:
        return f"{troubled[0].name}: {troubled[0].reason}", None
    done = sum(
        pod.name in sight.in_service - sight.outdated and not pod.retiring_since
        for pod in sight.of(Role.INFERENCE)
    )
    waiting = ", ".join(pod.name for pod in unready)
    reason = f"{done} of {sight.replicas} inference pods ready."
    if sight.step:
        reason += f" {sight.step}"
    elif waiting:
        reason += f" Waiting for {waiting}."
    return reason, done / sight.replicas or None
