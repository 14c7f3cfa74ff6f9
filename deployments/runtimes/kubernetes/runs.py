"""Follows a pod from run to run, and keeps the logs that Kubernetes would lose."""

import functools

from deployments.models import Workload
from deployments.runtimes.interface import Process, RegionTrouble
from deployments.runtimes.kubernetes import instances
from deployments.runtimes.kubernetes.names import DOWNLOAD, Manifest, object_name
from deployments.runtimes.kubernetes.objects import Objects
from deployments.runtimes.logs import (
    ENDED_FROM_OUTSIDE,
    MOST_LINES,
    LogExcerpt,
    LogQuery,
    LogRun,
    excerpt,
    readable,
)

_KEPT_CHARACTERS = 256 << 10
_SEARCHED_LINES = 50_000


class Runs:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._objects = Objects(workload.pod.service)
        self._name = object_name(workload.pod.service, workload.pod.name)

    def follow(self, deployment: Manifest, found: list[Manifest]) -> Process:
        instance = instances.current(found)
        self._note_exits(instance, found)
        trouble, run = instances.trouble_of(deployment, instance), self._workload.run
        if not instance:
            return Process(run, 0, ready=False, trouble=trouble)
        if not trouble and instances.is_slow_to_begin(instance):
            trouble = instances.trouble_in_events(self._objects.warnings(instance))
        is_available = deployment.get("status", {}).get("availableReplicas")
        return Process(
            run,
            instances.seconds_running(instance),
            ready=bool(is_available and instances.is_ready(instance)),
            trouble=trouble,
            step=self._step(instance),
        )

    def keep_last(self, found: list[Manifest]) -> None:
        """For a pod that is being stopped."""
        instance = _with_uid(found, self._workload.instance) or instances.current(found)
        if log := self._output(instance, MOST_LINES):
            self._workload.last_log = log[-_KEPT_CHARACTERS:]
            self._workload.save(update_fields=["last_log"])

    def recent(self) -> list[str]:
        workload = self._workload
        first = workload.first_log if workload.first_log != workload.previous_log else None
        latest = self._latest(MOST_LINES)[-_KEPT_CHARACTERS:]
        return [log for log in (first, workload.previous_log, latest) if log]

    def read(self, query: LogQuery) -> LogExcerpt:
        workload = self._workload
        has_restarted = workload.previous_log is not None
        if query.run == LogRun.PREVIOUS or (query.run == LogRun.FIRST and has_restarted):
            kept = workload.first_log if query.run == LogRun.FIRST else workload.previous_log
            text, lines = kept or "", MOST_LINES
        else:
            lines = _SEARCHED_LINES if query.search else query.lines + 1
            text = self._latest(lines)
        is_cut = text.count("\n") >= lines or len(text) == _KEPT_CHARACTERS
        return excerpt(text, query, is_cut, has_restarted)

    def version(self, run: LogRun) -> object:
        workload = self._workload
        if run != LogRun.CURRENT and workload.previous_log is not None:
            return workload.run
        return workload.run, self._latest(1, timestamps=True)

    def _note_exits(self, instance: Manifest | None, found: list[Manifest]) -> None:
        workload = self._workload
        uid = instance["metadata"]["uid"] if instance else ""
        if instance and uid != workload.instance and not instances.active_container(instance):
            uid = ""  # one that is replaced before it has begun is no failed start
        if uid != workload.instance:
            if workload.instance:
                former = _with_uid(found, workload.instance)
                self._close(self._output(former, MOST_LINES), instances.why_gone(former))
                workload.earlier_runs, workload.run = workload.run, workload.run + 1
            workload.instance = uid
            workload.save()
        if not (instance and (ended := instances.last_exit(instance))):
            return
        if (run := workload.earlier_runs + instances.exits(instance) + 1) > workload.run:
            self._close(self._last_words(instance, ended), ended.cause)
            workload.run = run
            workload.save()

    def _last_words(self, instance: Manifest, ended: instances.Exit) -> str:
        read = functools.partial(self._objects.output, instance, ended.container, MOST_LINES)
        output = read(previous=ended.is_replaced)
        if ended.is_first and not ended.is_replaced:
            # The node may have replaced it since the status was read. Then that was the next run's.
            output = read(previous=True) or output
        return _text(output)

    def _close(self, log: str, cause: str) -> None:
        workload = self._workload
        log = f"{log}\n{ENDED_FROM_OUTSIDE}{cause}" if cause else log
        workload.previous_log = log[-_KEPT_CHARACTERS:]
        if workload.first_log is None:
            workload.first_log = workload.previous_log

    def _step(self, instance: Manifest) -> str:
        if instances.active_container(instance) != DOWNLOAD:
            return ""
        said = self._output(instance, 1).strip()
        return said if said.endswith("…") else ""  # and not the hub client's own remarks

    def _latest(self, lines: int, **options: bool) -> str:
        if self._workload.state != Workload.State.WANTED:
            return self._workload.last_log
        try:
            instance = instances.current(self._objects.instances(self._name))
            return self._output(instance, lines, **options)
        except RegionTrouble as trouble:
            return f"The log cannot be read now. {trouble}"

    def _output(self, instance: Manifest | None, lines: int, **options: bool) -> str:
        if not (instance and (container := instances.active_container(instance))):
            return ""
        return _text(self._objects.output(instance, container, lines, **options))


def _with_uid(found: list[Manifest], uid: str) -> Manifest | None:
    return next((each for each in found if each["metadata"]["uid"] == uid), None)


def _text(output: bytes) -> str:
    return readable(output).replace("\0", "")  # which PostgreSQL cannot store
