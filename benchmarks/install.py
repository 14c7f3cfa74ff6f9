"""`bin/up` in a home of its own, driven through the REST API."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
import msgspec
import psutil

from benchmarks.pods import START_SECONDS, own_address
from deployments.runtimes.local.program import Program
from inference.config.pod import PodConfig

CHECKOUT = Path(__file__).parent.parent
KEEPWARM = Path(sys.executable).with_name("keepwarm")
# A benchmark must not write to the database or the broker of a real install, nor call its console.
_OF_A_REAL_INSTALL = (
    *("DATABASE_URL", "CELERY_BROKER_URL"),
    *("KEEPWARM_PUBLIC_URL", "KEEPWARM_URL", "KEEPWARM_TOKEN"),
)


@dataclass(frozen=True)
class Install:
    home: Path
    environment: Mapping[str, str]
    process: psutil.Process
    start_seconds: float  # until the sign-in page came
    api: httpx2.Client

    def call(self, method: str, path: str, body: object = None) -> Any:
        """`path` is relative to the default workspace's services."""
        reply = self.api.request(method, path, json=body)
        if not reply.is_success:
            raise RuntimeError(f"Keepwarm answered {reply.status_code}: {reply.text}")
        return reply.json()

    def wait_until(self, name: str, reached: Callable[[Any], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not reached(service := self.call("GET", f"{name}/")):
            if service["status"] == "Failed" or time.monotonic() > deadline:
                raise RuntimeError(f"{name} is {service['status']}. {service['reason']}")
            time.sleep(0.5)

    def pod_configs(self, name: str) -> list[PodConfig]:
        folders = sorted(self.home.glob(f"services/*/{name}-[0-9]*"))
        inputs = filter(None, (Program(each).input() for each in folders))
        return [msgspec.json.decode(each, type=PodConfig) for each in inputs]


def environment_of(home: Path, variables: Mapping[str, str]) -> dict[str, str]:
    host, port, _ = own_address()
    left_out = (*_OF_A_REAL_INSTALL, "PYTHONDONTWRITEBYTECODE")  # which would slow every start
    inherited = {name: text for name, text in os.environ.items() if name not in left_out}
    return {
        **inherited,
        **variables,
        "DJANGO_SETTINGS_MODULE": "console.settings",
        "KEEPWARM_HOME": str(home),
        "KEEPWARM_HOST": host,
        "KEEPWARM_PORT": str(port),
    }


@contextlib.contextmanager
def running_install(folder: Path, variables: Mapping[str, str] = {}) -> Iterator[Install]:
    home, log = folder / "home", folder / "keepwarm.log"
    environment, started = environment_of(home, variables), time.perf_counter()
    url = "http://{KEEPWARM_HOST}:{KEEPWARM_PORT}".format_map(environment)
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [CHECKOUT / "bin/up"], env=environment, stdout=output, stderr=output
        ) as up,
        httpx2.Client(
            base_url=f"{url}/api/v1/workspaces/default/services/", timeout=60, trust_env=False
        ) as api,
    ):
        try:
            while "Press Ctrl-C" not in log.read_text():
                if up.poll() is not None:
                    raise RuntimeError(f"Keepwarm did not start:\n{log.read_text()}")
                time.sleep(0.1)
            api.get(f"{url}/sign-in/").raise_for_status()
            seconds = time.perf_counter() - started
            token = subprocess.check_output([KEEPWARM, "token"], env=environment, text=True)
            api.headers["Authorization"] = f"Bearer {token.strip()}"
            yield Install(home, environment, psutil.Process(up.pid), seconds, api)
        finally:
            up.terminate()
