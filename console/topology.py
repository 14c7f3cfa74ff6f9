"""A service's pods by role, for its picture and its table."""

from dataclasses import dataclass

from deployments import configs
from deployments.models import Pod, Role, Service, Status

_MOST_DRAWN = 6


@dataclass(frozen=True)
class Part:
    role: Role
    wanted: int
    pods: list[Pod]

    @property
    def ready(self) -> int:
        return sum(pod.status == Status.RUNNING for pod in self.pods)

    @property
    def health(self) -> Status:
        statuses = {pod.status for pod in self.pods}
        if statuses & {Status.FAILED, Status.DEGRADED, Status.WAITING}:
            return (
                Status.FAILED if Status.FAILED in statuses and not self.ready else Status.DEGRADED
            )
        if Status.STARTING in statuses:
            return Status.STARTING
        return Status.RUNNING if self.ready else Status.STOPPED

    @property
    def drawn(self) -> list[Pod]:
        """Where there are too many, the healthy ones are left out."""
        if len(self.pods) <= _MOST_DRAWN:
            return self.pods
        return sorted(self.pods, key=lambda pod: pod.status == Status.RUNNING)[:_MOST_DRAWN]

    @property
    def left_out(self) -> int:
        return len(self.pods) - len(self.drawn)


def parts_of(service: Service) -> dict[str, Part]:
    pods = list(service.pods.all())
    parts = (
        Part(role, configs.replicas(service, role), [pod for pod in pods if pod.role == role])
        for role in Role
    )
    return {part.role.value: part for part in parts if part.wanted or part.pods}
