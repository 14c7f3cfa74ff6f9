"""What a pass finds when it looks at a service's processes."""

from collections import Counter

from deployments import configs, snapshots
from deployments.models import Pod, Role, Service, Status
from deployments.reconciler import health
from deployments.reconciler.status import Sight
from deployments.reconciler.upkeep import keep_up
from deployments.runtimes.interface import Runtime
from deployments.side_by_side import side_by_side
from router.client import form_cluster
from router.config import ReplicaState

_JUST_STARTED_SECONDS = 15


class Survey:
    """Making one probes the pods, and brings shards and routers up to date to hear from them."""

    def __init__(self, service: Service, runtime: Runtime) -> None:
        self._service, self._runtime = service, runtime
        self._neglected = keep_up(service, runtime)
        self.pods = list(service.pods.all())
        self._fingerprints = {role.value: configs.fingerprint(service, role) for role in Role}
        self._answers = configs.answers(service)
        self._preparations = {role: runtime.prepare(service, role) for role in health.ENGINES}
        self.processes = runtime.processes(service)
        answered = self._probe(runtime)
        self._shards_apart = self._shards_stay_apart([pod for pod in answered if answered[pod]])
        heard = {p.name: each for p, each in answered.items() if isinstance(each, ReplicaState)}
        self.routers = snapshots.keep_published(service, self.pods, heard)

    def of(self, role: Role) -> list[Pod]:
        return [pod for pod in self.pods if pod.role == role]

    def is_prepared(self, role: Role) -> bool:
        return self._preparations.get(role, self._preparations[Role.INFERENCE]).done

    def is_outdated(self, pod: Pod) -> bool:
        return pod.fingerprint != self._fingerprints[pod.role]

    def is_in_service(self, pod: Pod) -> bool:
        if pod.status != Status.RUNNING or pod.name not in self.processes:
            return False
        if pod.role == Role.ROUTER:
            return self.routers.get(pod.name) is not None
        return pod.role != Role.INFERENCE or all(
            any(seen.name == pod.name and seen.healthy for seen in state.pods)
            for state in self.routers.values()
            if state
        )

    def note_start(self, pod: Pod) -> None:
        """At every start, and not only the first, a pod reads its model's folder anew."""
        if pod.role == Role.INFERENCE and not self.is_outdated(pod):
            pod.answers = self._answers
            pod.save(update_fields=["answers"])

    def sight(self, shortage: str | None) -> Sight:
        service = self._service
        problems = (text for state in self.routers.values() if state for text in state.problems)
        differing = any(pod.answers != self._answers for pod in self.of(Role.INFERENCE))
        # A pod that ended before the last action says nothing of it, even if it is slow to go.
        pods = [p for p in self.pods if not (p.is_over and p.generation < service.generation)]
        counts = Counter(pod.role for pod in pods)
        outdated = frozenset(pod.name for pod in pods if self.is_outdated(pod))
        # An action would have changed the status, so this is an upgrade of Keepwarm.
        is_upgraded = outdated and service.status == Status.RUNNING
        return Sight(
            previous=Status.UPDATING if is_upgraded else Status(service.status),
            replicas=service.spec.replicas,
            pods=pods,
            in_service=frozenset(pod.name for pod in self.pods if self.is_in_service(pod)),
            outdated=outdated,
            complete=all(counts[role] == configs.replicas(service, role) for role in Role),
            preparation=self._preparations[Role.INFERENCE],
            shortage=shortage or self._trouble(),
            problems=[*self._neglected, *dict.fromkeys(problems)],
            step=next((each.step for each in self.processes.values() if each.step), ""),
            embedder_preparation=self._preparations[Role.EMBEDDER],
            shards_apart=self._shards_apart,
            files_changed=differing and service.spec.result_cache.enabled,
        )

    def _trouble(self) -> str | None:
        """That of an outdated pod is about to end."""
        for pod in self.pods:
            process = self.processes.get(pod.name)
            if process and process.trouble and not self.is_outdated(pod):
                return f"{pod.name}: {process.trouble}"
        return None

    def _probe(self, runtime: Runtime) -> dict[Pod, ReplicaState | bool]:
        """Updates each pod's status, and gives what it answered."""
        live = [
            pod
            for pod in self.pods
            if pod.name in self.processes and not pod.is_over and pod.status != Status.STOPPING
        ]

        def answers(pod: Pod) -> ReplicaState | bool:
            return self.processes[pod.name].ready is not False and health.answers(pod, runtime)

        answered = dict(zip(live, side_by_side(answers, live), strict=True))
        for pod in live:
            process = self.processes[pod.name]
            # Of a restart that is noticed late, it is not known which files the pod read.
            if process.run > max(1, pod.run) and process.seconds < _JUST_STARTED_SECONDS:
                self.note_start(pod)
            health.observe(pod, process, bool(answered[pod]), runtime)
        return answered

    def _shards_stay_apart(self, answering: list[Pod]) -> bool:
        """Joins them once all answer. True if that has yet to take effect."""
        urls = configs.result_redis_urls(self._service)
        up = [pod for pod in answering if pod.role == Role.RESULTS and not self.is_outdated(pod)]
        return len(up) == len(urls) > 1 and not form_cluster(urls, self._runtime.reach)
