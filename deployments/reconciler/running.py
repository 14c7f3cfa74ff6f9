"""A pass over a service that should run: look, take the next steps, and say how it stands."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.utils import timezone

from deployments import allocation, configs, snapshots, usage
from deployments.errors import Refused
from deployments.fit.resources import Amount
from deployments.models import Pod, Role, Service, Status
from deployments.reconciler import health
from deployments.reconciler.hand_off import hand_off
from deployments.reconciler.rollout import Member, next_steps
from deployments.reconciler.status import Sight, Verdict, judge
from deployments.runtimes.interface import Runtime

_START_ORDER = (Role.REDIS, Role.INFERENCE, Role.ROUTER)
_LONGEST_DRAIN = timedelta(minutes=10)
_HAND_OFF_SECONDS = 5  # of one pass, however many pods leave


def keep_running(service: Service, runtime: Runtime) -> Verdict:
    return _Pass(service, runtime).run()


class _Pass:
    def __init__(self, service: Service, runtime: Runtime) -> None:
        self.service, self.runtime = service, runtime
        self.pods = list(service.pods.all())
        self.fingerprints = {role.value: configs.fingerprint(service, role) for role in Role}
        self.preparation = runtime.prepare(service)
        self.processes = runtime.processes(service)
        self.shortage: str | None = None

    def run(self) -> Verdict:
        self._observe()
        self.routers = snapshots.publish(self.service)
        usage.collect(self.service)
        self._clear_away()
        for role in _START_ORDER:
            if self.preparation.done:
                self._roll(role)
            self._launch(role)
        return judge(self._sight())

    def _observe(self) -> None:
        live = [
            pod
            for pod in self.pods
            if pod.name in self.processes and not pod.is_over and pod.status != Status.STOPPING
        ]
        with ThreadPoolExecutor(max_workers=16) as probes:
            answering = list(probes.map(health.answers, live))
        for pod, answers in zip(live, answering, strict=True):
            health.observe(pod, self.processes[pod.name], answers, self.runtime)

    def _clear_away(self) -> None:
        self.hand_offs_until = time.monotonic() + _HAND_OFF_SECONDS
        for pod in list(self.pods):
            if not self._is_needless(pod):
                if pod.is_over:
                    self.runtime.stop(pod)
            elif self.runtime.stop(pod):
                self.runtime.forget(pod)
                self.pods.remove(pod)
                pod.delete()

    def _is_needless(self, pod: Pod) -> bool:
        if pod.is_over:
            return pod.generation < self.service.generation
        if pod.retiring_since:
            overdue = timezone.now() - pod.retiring_since > _LONGEST_DRAIN
            return overdue or (self._is_drained(pod) and self._has_handed_off(pod))
        # An old inference pod that has served stays: the update that replaces it may yet fail.
        worth_resuming = pod.role == Role.INFERENCE and pod.has_served
        lapsed = pod.name not in self.processes and self._is_outdated(pod) and not worth_resuming
        return pod.status == Status.STOPPING or lapsed

    def _is_drained(self, pod: Pod) -> bool:
        if pod.role != Role.INFERENCE or pod.name not in self.processes:
            return True
        states = [state for name, state in self.routers.items() if name in self.processes]
        drained = all(
            state and not any(seen.in_flight for seen in state.pods if seen.name == pod.name)
            for state in states
        )
        if drained:
            usage.collect_from(pod)
        return drained

    def _has_handed_off(self, pod: Pod) -> bool:
        if pod.role != Role.INFERENCE or pod.name not in self.processes:
            return True
        if time.monotonic() > self.hand_offs_until:
            return False
        others = [other for other in self._of(Role.INFERENCE) if other != pod]
        heirs = [other for other in reversed(others) if self._is_in_service(other)]
        return hand_off(pod, heirs, [other for other in others if other.retiring_since])

    def _is_outdated(self, pod: Pod) -> bool:
        return pod.fingerprint != self.fingerprints[pod.role]

    def _is_in_service(self, pod: Pod) -> bool:
        if pod.status != Status.RUNNING or pod.name not in self.processes:
            return False
        if pod.role == Role.ROUTER:
            return self.routers.get(pod.name) is not None
        return pod.role == Role.REDIS or all(
            any(seen.name == pod.name and seen.healthy for seen in state.pods)
            for state in self.routers.values()
            if state
        )

    def _of(self, role: Role) -> list[Pod]:
        return [pod for pod in self.pods if pod.role == role]

    def _roll(self, role: Role) -> None:
        pods, replicas = self._of(role), configs.replicas(self.service, role)
        members = [
            Member(
                name=pod.name,
                current=not self._is_outdated(pod),
                ready=self._is_in_service(pod),
                failed=pod.status == Status.FAILED,
                retiring=bool(pod.retiring_since),
            )
            for pod in pods
        ]
        if len(pods) == replicas and all(member.current for member in members):
            return
        with allocation.region_locked(self.service.workspace.region_id):
            steps = next_steps(members, replicas, self._room_for(role))
            for pod in pods:
                if pod.name in steps.retire:
                    self._retire(pod)
            try:
                for _ in range(steps.add):
                    self.pods.append(allocation.add_pod(self.service, role))
            except Refused as refusal:
                self.shortage = str(refusal)
        if not (steps.add or steps.retire) and len(pods) < replicas and not self._is_settling(role):
            group = self.service.resource_group
            self.shortage = f"Waiting for room in resource group {group}. Stop another service."

    def _is_settling(self, role: Role) -> bool:
        return any(pod.retiring_since or not self._is_in_service(pod) for pod in self._of(role))

    def _room_for(self, role: Role) -> int:
        if role == Role.REDIS:
            return 1 - len(self._of(role))  # its address is fixed, so the old one must go first
        if role == Role.ROUTER:
            return configs.replicas(self.service, role)
        room = allocation.room_in(self.service.resource_group, but=self.service)
        held = sum((pod.amount for pod in self.pods), Amount())
        return room.after(held).holds(self.service.sizing.pod)

    def _retire(self, pod: Pod) -> None:
        pod.retiring_since = timezone.now()
        if not pod.is_over:
            pod.status, pod.reason = (
                Status.STOPPING,
                "Finishing its requests and handing on its cache.",
            )
        pod.save(update_fields=["retiring_since", "status", "reason"])
        self.service.note(f"Retiring {pod.name}.")

    def _launch(self, role: Role) -> None:
        for pod in self._of(role):
            if pod.name in self.processes or pod.is_over or pod.status == Status.STOPPING:
                continue
            outdated = self._is_outdated(pod)
            if role == Role.INFERENCE and not (outdated or self.preparation.done):
                continue
            if obstacle := self.runtime.obstacle(pod):
                self.shortage = f"{pod.name}: {obstacle}"
                pod.status, pod.reason = Status.WAITING, obstacle
                pod.save(update_fields=["status", "reason"])
                continue
            pod.status, pod.reason, pod.silent_since = Status.STARTING, "", None
            pod.run = pod.ready_run = 0
            pod.save(update_fields=["status", "reason", "silent_since", "run", "ready_run"])
            if role == Role.ROUTER:
                snapshots.store(self.service, rewrite=True)
            (self.runtime.resume if outdated else self.runtime.start)(pod)
            self.service.note(f"Starting {pod.name} at {pod.address}.")

    def _sight(self) -> Sight:
        service = self.service
        problems = (text for state in self.routers.values() if state for text in state.problems)
        return Sight(
            previous=Status(service.status),
            replicas=service.spec.replicas,
            pods=self.pods,
            in_service=frozenset(pod.name for pod in self.pods if self._is_in_service(pod)),
            outdated=frozenset(pod.name for pod in self.pods if self._is_outdated(pod)),
            complete=all(len(self._of(role)) == configs.replicas(service, role) for role in Role),
            preparation=self.preparation,
            shortage=self.shortage,
            router_problems=list(dict.fromkeys(problems)),
        )
