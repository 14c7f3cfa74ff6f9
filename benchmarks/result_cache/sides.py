"""Starts the sides, each alone on the same core."""

import contextlib
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx2
import msgspec
import psutil

from benchmarks.result_cache.opponent import HIT_HEADER, opponent_command, opponent_settings
from benchmarks.result_cache.report import CEILING, KEEPWARM, LITELLM
from benchmarks.router_alone.opponent import HOST
from benchmarks.router_alone.sides import Stage
from benchmarks.router_alone.workload import MODEL
from router.client import RouterClient, RouterUnreachable
from router.config import PodAddress, ReplicaConfig, Snapshot, TenantKey, key_digest
from router.results.config import ResultCacheSettings, TierSettings

DISK_BYTES = 4 * 2**30
_ANSWERS = "fixed"
_START_SECONDS = 120


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    process: psutil.Process
    hit: tuple[str, str]  # a header that a hit has, and text in it

    def cpu_seconds(self) -> float:
        family = [self.process, *self.process.children(recursive=True)]
        return sum(sum(process.cpu_times()[:2]) for process in family)


class CacheStage(Stage):
    def use_key(self, key: str) -> None:
        self.key = key
        self.http.headers["Authorization"] = f"Bearer {key}"

    def redis_process(self) -> tuple[str, psutil.Process]:
        before = set(psutil.Process().children())
        url = self.redis()
        [process] = set(psutil.Process().children()) - before
        return url, process

    def replica(self, redis_url: str | None, folder: Path | None = None) -> Server:
        """With no Redis, its result cache is off."""
        port, admin_port = self._port(), self._port()
        tiers = TierSettings(redis_urls=(redis_url or "",), disk_bytes=DISK_BYTES)
        snapshot = Snapshot(
            version=1,
            service=MODEL,
            model_names=(MODEL,),
            pods=(PodAddress(name="pod", url=self.pod_urls[0], answers=_ANSWERS),),
            keys=(TenantKey(digest=key_digest(self.key), tenant="tenant"),),
            allowed_sources=("127.0.0.0/8",),
            result_cache=ResultCacheSettings(answers=_ANSWERS, tiers=tiers) if redis_url else None,
        )
        config = ReplicaConfig(
            name=f"router-{port}",
            host=HOST,
            port=port,
            admin_host=HOST,
            admin_port=admin_port,
            secret=self._secret,
            snapshot_path=str(self._write(f"snapshot-{port}", msgspec.json.encode(snapshot))),
            results_folder=str(folder) if folder else None,
        )
        path = self._write(f"replica-{port}", msgspec.json.encode(config))
        process = self._start_alone(sys.executable, "-m", "router", path)
        admin = RouterClient(f"http://{HOST}:{admin_port}", self._secret)
        server = Server(KEEPWARM, port, process, ("cache-status", "detail=memory"))
        self._wait(server, lambda: any(pod.healthy for pod in admin.push(snapshot).pods))
        return server

    def litellm(self, environment: Path) -> Server:
        settings = opponent_settings(self.pod_urls[0], self.redis(), self.key)
        path, port = self._write("litellm.yaml", msgspec.json.encode(settings)), self._port()
        process = self._start_alone(*opponent_command(environment, path, port))
        return Server(LITELLM, port, process, (HIT_HEADER, ""))

    def granian(self) -> Server:
        port, application = self._port(), "benchmarks.result_cache.ceiling:app"
        options = "--host", HOST, "--port", port, "--loop", "uvloop", "--http", 1, "--no-ws"
        process = self._start_alone(sys.executable, "-m", "granian", *options, application)
        return Server(CEILING, port, process, ("cache-status", "fixed"))

    def wait_for_answers(self, server: Server) -> None:
        url = f"http://{HOST}:{server.port}/v1/models"
        self._wait(server, lambda: self.http.get(url).is_success)

    def _start_alone(self, *command: object) -> psutil.Process:
        process = self._start("taskset", "-c", self._core, *command)
        self.callback(_kill_workers, process)
        return process

    def _wait(self, server: Server, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline and server.process.status() != psutil.STATUS_ZOMBIE:
            with contextlib.suppress(httpx2.TransportError, RouterUnreachable):
                if is_ready():
                    return
            time.sleep(0.1)
        log = (self._folder / "log").read_text()[-4000:]
        raise SystemExit(f"{server.name} did not start.\n{log}")


def _kill_workers(process: psutil.Process) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        for worker in process.children(recursive=True):
            worker.kill()
