"""What the reconciler asks of a region. No call waits for a process, and each can be repeated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from deployments.errors import SetupError
from deployments.fit.resources import Capacity
from deployments.models import Pod, ResourceGroup, Role, Service, Vpc
from deployments.runtimes.logs import LogExcerpt, LogQuery, LogRun

START_SECONDS = 1800  # that a pod has to become ready


class RegionTrouble(SetupError):
    """The region will not do one thing, or unless `is_refusal`, cannot be asked at all."""

    def __init__(self, message: str, is_refusal: bool = True) -> None:
        super().__init__(message)
        self.is_refusal = is_refusal


@dataclass(frozen=True)
class Process:
    run: int  # 1 at first, and one more at each restart
    seconds: float  # since this run began; negative while it waits out its back-off
    ready: bool | None = None  # by the region's own probes. None if it has none, and ends no hang.
    trouble: str = ""  # why the region cannot run it now
    step: str = ""  # what it does before its program starts


@dataclass(frozen=True)
class Preparation:
    """How far the engine install and the model download are."""

    step: str = ""
    progress: float | None = None
    error: str | None = None
    done: bool = False


NOTHING_TO_PREPARE = Preparation(done=True)


class Runtime(Protocol):
    def capacity(self, group: ResourceGroup) -> Capacity: ...

    def obstacle(self, pod: Pod) -> str | None:
        """What keeps the pod from starting now, although its room is reserved."""

    def own_addresses(self) -> list[str]:
        """The CIDRs that a security group's `machine` stands for."""

    def vpc_addresses(self, vpc: Vpc) -> list[str]:
        """Those that its `vpc` stands for."""

    def trusted_proxies(self) -> Sequence[str]:
        """The CIDRs whose word routers take for a caller's address."""

    def reach(self, url: str) -> str:
        """Where this process can call what a service's pods call at `url`."""

    def maintain(self, service: Service) -> list[str]:
        """Sets up what the pods share, and undoes changes by hand. Says what it could not do."""

    def prepare(self, service: Service, role: Role) -> Preparation:
        """Works toward having the engine and model of the inference pods, or of the embedder."""

    def processes(self, service: Service) -> dict[str, Process]:
        """By pod name. A pod that was never started, or has stopped, is left out."""

    def start(self, pod: Pod) -> None:
        """Runs the pod by its service's present spec, and restarts it with back-off if it exits."""

    def resume(self, pod: Pod) -> None:
        """Runs a pod again just as it last ran, whatever the spec says now."""

    def stop(self, pod: Pod) -> bool:
        """Asks the pod to exit. True once nothing of it is left but its log."""

    def kill(self, pod: Pod) -> None:
        """Ends a pod that hangs, at once. It is restarted as after a crash."""

    def halt(self, service: Service) -> bool:
        """Ends the service's preparations. True once they have ended."""

    def forget(self, pod: Pod) -> None:
        """Removes a stopped pod's log."""

    def remove(self, service: Service) -> None:
        """Removes all that is left of a service whose pods have stopped."""

    def has_snapshot(self, service: Service) -> bool:
        """False if it has been removed or changed by hand."""

    def write_snapshot(self, service: Service, snapshot: bytes) -> None:
        """Puts the snapshot where the service's routers read it when they start."""

    def log(self, pod: Pod) -> list[str]:
        """The end of the pod's output, one item for each run."""

    def read_log(self, pod: Pod, query: LogQuery) -> LogExcerpt:
        """The first and the previous run can be read however much came after them."""

    def log_version(self, pod: Pod, run: LogRun) -> object:
        """Differs once the run's log has changed, and is cheap to get."""

    def command_line(self, pod: Pod) -> list[str]:
        """What the pod runs, without secrets. Empty before it has been started."""
