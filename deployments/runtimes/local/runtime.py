"""The Runtime of this machine. Each pod is a supervised program in its service's folder."""

import contextlib
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import msgspec
from django.conf import settings

from deployments import configs
from deployments.disk import write_private
from deployments.fit.resources import Capacity
from deployments.home import Home
from deployments.models import Pod, ResourceGroup, Role, Service, Vpc
from deployments.models.services import REDIS_PORT
from deployments.runtimes.interface import NOTHING_TO_PREPARE, Preparation, Process
from deployments.runtimes.local import machine, preparer, tools
from deployments.runtimes.local.logs import Log
from deployments.runtimes.local.preparation import state_in
from deployments.runtimes.local.preparer import PREPARATIONS
from deployments.runtimes.local.program import Launch, Program
from deployments.runtimes.local.redis import redis_launch, shard_settings
from deployments.runtimes.local.sealed import INPUT_PATH, seal
from deployments.runtimes.local.supervisor import Supervisor
from deployments.runtimes.logs import LogExcerpt, LogQuery, LogRun
from deployments.units import show_size
from deployments.versions import code_digest
from inference.client import remove_leftovers
from inference.config.command import engine_command
from inference.config.pod import PodConfig
from router.config import ReplicaConfig


class LocalRuntime:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._supervisor = Supervisor(home)

    def capacity(self, group: ResourceGroup) -> Capacity:
        whole = machine.capacity()
        return replace(
            whole,
            cores=tuple(c for c in whole.cores if group.cores is None or c in group.cores),
            memory=min(whole.memory, group.memory or whole.memory),
            gpus=tuple(g for g in whole.gpus if group.gpus is None or g.uuid in group.gpus),
        )

    def obstacle(self, pod: Pod) -> str | None:
        if pod.role == Role.ROUTER and self._is_port_taken(pod):
            return (
                f"Another program holds port {pod.service.public_port}. Stop it, "
                "or turn public access off and on again to get another port."
            )
        for kind, needed, free in (
            ("RAM", pod.memory, machine.free_memory()),
            ("shared memory (/dev/shm)", pod.shared_memory, machine.free_shared_memory()),
            *self._gpu_needs(pod),
        ):
            if needed > free:
                return (
                    f"Needs {show_size(needed)} of {kind}, and other programs leave "
                    f"{show_size(free)}. Free some, or make the service smaller."
                )
        return None

    def own_addresses(self) -> list[str]:
        return ["127.0.0.0/8", *(f"{address}/32" for address in machine.addresses())]

    def vpc_addresses(self, vpc: Vpc) -> list[str]:
        return [vpc.cidr]

    def trusted_proxies(self) -> Sequence[str]:
        return settings.KEEPWARM_TRUSTED_PROXIES

    def reach(self, url: str) -> str:
        return url

    def maintain(self, service: Service) -> list[str]:
        return []

    def prepare(self, service: Service, role: Role) -> Preparation:
        program = self._program(service, PREPARATIONS[role])
        if order := preparer.order_for(service, role):
            return preparer.advance(self._supervisor, program, order)
        self._supervisor.stop(program)
        return NOTHING_TO_PREPARE

    def processes(self, service: Service) -> dict[str, Process]:
        found = {}
        for program in self._supervisor.running():
            is_pod = program.folder.name not in PREPARATIONS.values()
            if is_pod and program.folder.parent == self._folder(service):
                run = program.last_run()
                seconds = time.time() - run.starts_at if run.number else 0
                found[program.folder.name] = Process(max(1, run.number), seconds)
        return found

    def start(self, pod: Pod) -> None:
        program = self._program(pod.service, pod.name)
        launch = {
            Role.INFERENCE: self._engine_launch,
            Role.ROUTER: self._router_launch,
            Role.REDIS: self._redis_launch,
            Role.RESULTS: self._redis_launch,
            Role.EMBEDDER: self._engine_launch,
        }[Role(pod.role)]
        self._supervisor.start(program, launch(pod, program))

    def resume(self, pod: Pod) -> None:
        program = self._program(pod.service, pod.name)
        self._supervisor.start(program, program.launch())

    def stop(self, pod: Pod) -> bool:
        if not self._supervisor.stop(self._program(pod.service, pod.name)):
            return False
        if config := self._pod_config(pod):
            remove_leftovers(config)
        return True

    def kill(self, pod: Pod) -> None:
        self._program(pod.service, pod.name).end_leftovers()

    def halt(self, service: Service) -> bool:
        ended = [self._supervisor.stop(self._program(service, n)) for n in PREPARATIONS.values()]
        return all(ended)

    def forget(self, pod: Pod) -> None:
        shutil.rmtree(self._program(pod.service, pod.name).folder, ignore_errors=True)

    def remove(self, service: Service) -> None:
        shutil.rmtree(self._folder(service), ignore_errors=True)

    def has_snapshot(self, service: Service) -> bool:
        return self._snapshot_path(service).exists()

    def write_snapshot(self, service: Service, snapshot: bytes) -> None:
        write_private(self._snapshot_path(service), snapshot)

    def log(self, pod: Pod) -> list[str]:
        return self._program(pod.service, pod.name).log()

    def read_log(self, pod: Pod, query: LogQuery) -> LogExcerpt:
        return Log(self._program(pod.service, pod.name).log_path).read(query)

    def log_version(self, pod: Pod, run: LogRun) -> object:
        return Log(self._program(pod.service, pod.name).log_path).version(run)

    def command_line(self, pod: Pod) -> list[str]:
        config = self._pod_config(pod)
        return ["python", *engine_command(config)] if config else []

    def _gpu_needs(self, pod: Pod) -> list[tuple[str, int, int]]:
        # The service's sizing says nothing of a pod that is resumed with earlier settings.
        if not pod.gpus or pod.fingerprint != configs.fingerprint(pod.service, pod.role):
            return []
        each = sum(pod.service.sizing.device_parts.values()) // len(pod.gpus)
        return [(f"the memory of {gpu}", each, machine.free_gpu_memory(gpu)) for gpu in pod.gpus]

    def _is_port_taken(self, router: Pod) -> bool:
        """Replicas share their port, and would share it with another home's routers as readily."""
        service = router.service
        if not service.public_port:
            return False
        for running in service.pods.filter(role=Role.ROUTER, name__in=self.processes(service)):
            given = self._program(service, running.name).input()
            if given and msgspec.json.decode(given, type=ReplicaConfig).port == service.public_port:
                return False
        return not machine.is_port_free(service.public_port)

    def _folder(self, service: Service) -> Path:
        return self._home.path / "services" / service.uid.hex

    def _program(self, service: Service, name: str) -> Program:
        return Program(self._folder(service) / name)

    def _snapshot_path(self, service: Service) -> Path:
        return self._folder(service) / "snapshot.sealed"

    def _pod_config(self, pod: Pod) -> PodConfig | None:
        if pod.role not in PREPARATIONS:
            return None
        try:
            given = self._program(pod.service, pod.name).input()
        except FileNotFoundError:
            return None
        return msgspec.json.decode(given, type=PodConfig) if given else None

    def _engine_launch(self, pod: Pod, program: Program) -> Launch:
        prepared = state_in(self._folder(pod.service) / PREPARATIONS[Role(pod.role)])
        if pod.role == Role.EMBEDDER:
            cores = self.capacity(pod.service.resource_group).cores
            config = configs.embedder_config(pod, str(prepared.model_path), cores)
        else:
            config = configs.pod_config(pod, str(prepared.model_path))
        environment = {"PYTHONPATH": str(self._engine_path())}
        if (libraries := tools.engine_libraries(Path(str(prepared.python)))).exists():
            environment["LD_LIBRARY_PATH"] = str(libraries)
        return Launch(
            [str(prepared.python), "-m", "inference.launcher", INPUT_PATH],
            environment,
            sealed_input=seal(self._home, msgspec.json.encode(config)),
        )

    def _engine_path(self) -> Path:
        """A folder with `inference` alone: the console's packages would clash with the engine's.

        It is a copy, so that after an upgrade a pod still restarts with the code for its engine.
        """
        folder = self._home.path / "engine-path" / code_digest("inference")
        if not folder.exists():
            folder.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".new-", dir=folder.parent) as scratch:
                draft, needless = Path(scratch, "draft"), shutil.ignore_patterns("locks")
                shutil.copytree(str(files("inference")), draft / "inference", ignore=needless)
                for copy in draft.rglob("*"):  # which has the original's mode
                    copy.chmod(0o700 if copy.is_dir() else 0o600)
                with contextlib.suppress(OSError):  # another service's pass was quicker
                    draft.rename(folder)
        return folder

    def _router_launch(self, pod: Pod, program: Program) -> Launch:
        results, sockets = (self._folder(pod.service) / name for name in ("results", "sockets"))
        for folder in (results, sockets):
            folder.mkdir(mode=0o700, exist_ok=True)
        config = configs.replica_config(pod, str(self._snapshot_path(pod.service)), str(results))
        config = msgspec.structs.replace(config, sockets_folder=str(sockets))
        return Launch(
            [sys.executable, "-m", "router", INPUT_PATH],
            stop_seconds=int(config.drain_seconds) + 5,
            sealed_input=seal(self._home, msgspec.json.encode(config)),
        )

    def _redis_launch(self, pod: Pod, program: Program) -> Launch:
        service = pod.service
        server = tools.redis_server(settings.KEEPWARM_CACHE, settings.KEEPWARM_REDIS_SERVER)
        password, more = service.redis_password, None
        if pod.role == Role.RESULTS:
            password = service.shard_password
            more = shard_settings(pod.address, len(service.shard_addresses))
        return redis_launch(program, server, pod.address, REDIS_PORT, password, pod.memory, more)
