"""A pass over a service that should run: look, take the next steps, and say how it stands."""

import time
from datetime import timedelta

from django.utils import timezone

from deployments import allocation, configs, snapshots
from deployments.errors import Refused
from deployments.history.collecting import collect, collect_from
from deployments.models import Pod, Role, Service, Status
from deployments.reconciler.hand_off import hand_off
from deployments.reconciler.health import ENGINES
from deployments.reconciler.rollout import Member, Steps, next_steps, steps_together
from deployments.reconciler.status import Verdict, judge
from deployments.reconciler.survey import Survey
from deployments.runtimes.interface import RegionTrouble, Runtime
from router.client import RouterClient, RouterUnreachable

_START_ORDER = (Role.REDIS, Role.RESULTS, Role.INFERENCE, Role.ROUTER, Role.EMBEDDER)
_LONGEST_DRAIN = timedelta(minutes=10)
_HAND_OFF_SECONDS = 5  # of one pass, however many pods leave


def keep_running(service: Service, runtime: Runtime) -> Verdict:
    try:
        return _Pass(service, runtime).run()
    except RegionTrouble as trouble:
        snapshots.push_unwritten(service)
        up = set(service.pods.filter(status=Status.RUNNING).values_list("role", flat=True))
        was_serving = {Role.INFERENCE, Role.ROUTER} <= up
        return Verdict(Status.DEGRADED if was_serving else Status.WAITING, str(trouble))


class _Pass:
    def __init__(self, service: Service, runtime: Runtime) -> None:
        self.service, self.runtime = service, runtime
        self.seen = Survey(service, runtime)
        self.shortage: str | None = None

    def run(self) -> Verdict:
        collect(self.service, self.seen.pods)
        self._clear_away()
        for role in _START_ORDER:
            if self.seen.is_prepared(role):
                self._roll(role)
            self._launch(role)
        return judge(self.seen.sight(self.shortage))

    def _clear_away(self) -> None:
        self.hand_offs_until = time.monotonic() + _HAND_OFF_SECONDS
        for pod in list(self.seen.pods):
            if not self._is_needless(pod):
                if pod.is_over:
                    self.runtime.stop(pod)
                continue
            if pod.role == Role.ROUTER and pod.name in self.seen.processes:
                collect_from(pod)
            if self.runtime.stop(pod):
                self.runtime.forget(pod)
                self.seen.pods.remove(pod)
                pod.delete()

    def _is_needless(self, pod: Pod) -> bool:
        if pod.is_over:
            return pod.generation < self.service.generation or self.seen.is_outdated(pod)
        if pod.retiring_since:
            overdue = timezone.now() - pod.retiring_since > _LONGEST_DRAIN
            return overdue or (self._is_drained(pod) and self._has_handed_off(pod))
        # An old inference pod that has served stays: the update that replaces it may yet fail.
        worth_resuming = pod.role == Role.INFERENCE and pod.has_served
        lapsed = (
            pod.name not in self.seen.processes
            and self.seen.is_outdated(pod)
            and not worth_resuming
        )
        return pod.status == Status.STOPPING or lapsed

    def _is_drained(self, pod: Pod) -> bool:
        if pod.role == Role.ROUTER:
            return self._has_no_clients(pod)
        if pod.role != Role.INFERENCE or pod.name not in self.seen.processes:
            return True
        states = [state for name, state in self.seen.routers.items() if name in self.seen.processes]
        drained = all(
            state and not any(seen.in_flight for seen in state.pods if seen.name == pod.name)
            for state in states
        )
        if drained:
            collect_from(pod)
        return drained

    def _has_no_clients(self, router: Pod) -> bool:
        """Stopping it would cut off long answers."""
        if self.service.workspace.region.is_cluster:
            return True  # a cluster sends it clients until it is being stopped
        try:
            return RouterClient(router.url, self.service.secret).retire()
        except RouterUnreachable:
            return self.seen.routers.get(router.name) is None  # a busy one may miss one call

    def _has_handed_off(self, pod: Pod) -> bool:
        if pod.role != Role.INFERENCE or pod.name not in self.seen.processes:
            return True
        if time.monotonic() > self.hand_offs_until:
            return False
        others = [other for other in self.seen.of(Role.INFERENCE) if other != pod]
        heirs = [other for other in reversed(others) if self.seen.is_in_service(other)]
        return hand_off(pod, heirs, [other for other in others if other.retiring_since])

    def _roll(self, role: Role) -> None:
        pods, replicas = self.seen.of(role), configs.replicas(self.service, role)
        members = [
            Member(
                name=pod.name,
                current=not self.seen.is_outdated(pod),
                ready=self.seen.is_in_service(pod),
                failed=pod.status == Status.FAILED,
                retiring=bool(pod.retiring_since),
            )
            for pod in pods
        ]
        if len(pods) == replicas and all(member.current for member in members):
            return
        with allocation.region_locked(self.service.workspace.region_id):
            steps = self._steps(role, members, replicas)
            for pod in pods:
                if pod.name in steps.retire:
                    self._retire(pod)
            try:
                for _ in range(steps.add):
                    self.seen.pods.append(allocation.add_pod(self.service, role))
            except Refused as refusal:
                self.shortage = str(refusal)
        if not (steps.add or steps.retire) and len(pods) < replicas and not self._is_settling(role):
            group = self.service.resource_group
            self.shortage = f"Waiting for room in resource group {group}. Stop another service."

    def _is_settling(self, role: Role) -> bool:
        return any(
            pod.retiring_since or not self.seen.is_in_service(pod) for pod in self.seen.of(role)
        )

    def _steps(self, role: Role, members: list[Member], replicas: int) -> Steps:
        if role == Role.INFERENCE:
            return next_steps(
                members, replicas, allocation.room_for_pods(self.service, self.seen.pods)
            )
        if role == Role.ROUTER:
            return next_steps(members, replicas, room=replicas)
        # A Redis has a fixed address, and room is kept for only one embedder.
        return steps_together(members, replicas)

    def _retire(self, pod: Pod) -> None:
        pod.retiring_since = timezone.now()
        if not pod.is_over:
            pod.status, pod.reason = Status.STOPPING, ""
            if pod.role == Role.INFERENCE:
                pod.reason = "Finishing its requests and handing on its cache."
        pod.save(update_fields=["retiring_since", "status", "reason"])
        self.service.note(f"Retiring {pod.name}.")

    def _launch(self, role: Role) -> None:
        for pod in self.seen.of(role):
            if pod.name in self.seen.processes or pod.is_over or pod.status == Status.STOPPING:
                continue
            outdated = self.seen.is_outdated(pod)
            if role in ENGINES and not (outdated or self.seen.is_prepared(role)):
                continue
            if obstacle := self.runtime.obstacle(pod) or self._start(pod, outdated):
                self.shortage = f"{pod.name}: {obstacle}"
                pod.status, pod.reason = Status.WAITING, obstacle
                pod.save(update_fields=["status", "reason"])

    def _start(self, pod: Pod, outdated: bool) -> str | None:
        """Says why not, if the region refuses."""
        pod.status, pod.reason, pod.silent_since = Status.STARTING, "", None
        pod.run = pod.ready_run = 0
        pod.save(update_fields=["status", "reason", "silent_since", "run", "ready_run"])
        self.seen.note_start(pod)
        if pod.role == Role.ROUTER:
            snapshots.store(self.service, rewrite=True)
        try:
            (self.runtime.resume if outdated else self.runtime.start)(pod)
        except RegionTrouble as trouble:
            if not trouble.is_refusal:
                raise
            return str(trouble)
        self.service.note(f"Starting {pod.name} at {pod.address}.")
        return None
