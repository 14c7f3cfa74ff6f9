"""Keeps a pod's status true to its process and to its health probe."""

from django.utils import timezone

from deployments.models import Pod, Role, Status
from deployments.reconciler.causes import cause_in
from deployments.redis_probe import redis_answers
from deployments.runtimes.interface import START_SECONDS, Process, Runtime
from deployments.runtimes.logs import LogQuery, LogRun
from inference.client import PodClient
from router.client import RouterClient, RouterUnreachable
from router.config import ReplicaState

ENGINES = (Role.INFERENCE, Role.EMBEDDER)
_MOST_FAILED_STARTS = 2
_DOUBT_SECONDS = 5  # a busy pod may miss a probe
# Routers send an engine's requests elsewhere meanwhile, and it is slow to start again.
_HUNG_ENGINE_SECONDS = 60
_HUNG_ROUTER_SECONDS = 10  # the clients that it has wait until it is killed
_HUNG_SECONDS = 15
_FAILS_ITS_PROBE = "It does not answer, and is restarted if that lasts."
_OUT_OF_REACH = "It is ready, but the console cannot reach it. See the region's connection check."
_OBSERVED = ["status", "reason", "has_served", "run", "ready_run", "silent_since"]


def answers(pod: Pod, runtime: Runtime) -> ReplicaState | bool:
    """A router that does gives its state, so that it need not be asked again."""
    service = pod.service
    if pod.role in ENGINES:
        return PodClient(runtime.reach(pod.url), service.secret).healthy()
    if pod.role == Role.ROUTER:
        try:
            state = RouterClient(runtime.reach(pod.url), service.secret).state()
            return state if state.snapshot_version >= 0 else False
        except RouterUnreachable:
            return False
    url = service.redis_url if pod.role == Role.REDIS else service.shard_url(pod.address)
    return redis_answers(runtime.reach(url), seconds=2)


def observe(pod: Pod, process: Process, answering: bool, runtime: Runtime) -> None:
    before = [getattr(pod, field) for field in _OBSERVED]
    if process.run > max(1, pod.run):
        _note_exit(pod, process, runtime)
    pod.run = process.run
    if answering:
        if pod.status != Status.RUNNING:
            pod.service.note(f"{pod.name} is ready.")
        pod.status, pod.reason, pod.silent_since = Status.RUNNING, "", None
        pod.has_served, pod.ready_run = True, process.run
    elif process.ready is not None:
        _follow_region(pod, process)
    elif pod.ready_run == process.run:
        _note_silence(pod, runtime)
    elif process.seconds > START_SECONDS:
        pod.status = Status.FAILED
        pod.reason = f"It was not ready after {START_SECONDS // 60} minutes. See its log."
        runtime.stop(pod)
    if before != [getattr(pod, field) for field in _OBSERVED]:
        pod.save(update_fields=_OBSERVED)


def _note_exit(pod: Pod, process: Process, runtime: Runtime) -> None:
    cause = cause_in("\n".join(runtime.read_log(pod, LogQuery(LogRun.PREVIOUS)).lines))
    pod.silent_since = None
    if process.run - 1 - pod.ready_run >= _MOST_FAILED_STARTS:
        pod.status, pod.reason = Status.FAILED, f"It cannot start. {cause}"
    else:
        pod.status, pod.reason = Status.STARTING, f"It exited and is being restarted. {cause}"
    pod.service.note(f"{pod.name} exited. {cause}", warning=True)


def _follow_region(pod: Pod, process: Process) -> None:
    """The region ends a hang itself. A pod that only the console cannot reach must be left."""
    if process.trouble:
        pod.status, pod.reason = Status.WAITING, process.trouble
    elif pod.status == Status.WAITING:
        pod.status, pod.reason = Status.STARTING, ""
    elif not (process.ready or pod.ready_run == process.run):
        return
    elif _seconds_silent(pod) > _DOUBT_SECONDS:
        pod.status = Status.DEGRADED
        pod.reason = _OUT_OF_REACH if process.ready else _FAILS_ITS_PROBE


def _seconds_silent(pod: Pod) -> float:
    pod.silent_since = pod.silent_since or timezone.now()
    return (timezone.now() - pod.silent_since).total_seconds()


def _note_silence(pod: Pod, runtime: Runtime) -> None:
    seconds = _seconds_silent(pod)
    most = _HUNG_ENGINE_SECONDS if pod.role in ENGINES else _HUNG_SECONDS
    if pod.role == Role.ROUTER:
        most = _HUNG_ROUTER_SECONDS
    if seconds > most and pod.status == Status.DEGRADED:
        pod.service.note(
            f"{pod.name} gave no answer for {seconds:.0f} s. Killing it.", warning=True
        )
        pod.silent_since = None
        runtime.kill(pod)
    elif seconds > _DOUBT_SECONDS:
        pod.status = Status.DEGRADED
        pod.reason = f"It does not answer, and is restarted if that lasts {most} s."
