"""`keepwarm up` in a home of its own, driven through the REST API."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import httpx2

from benchmarks.pods import START_SECONDS, own_address


class Install:
    def __init__(self, home: Path, api: httpx2.Client) -> None:
        self.home = home
        self._api = api

    def call(self, method: str, path: str, body: object = None) -> Any:
        """`path` is relative to the default workspace's services."""
        reply = self._api.request(method, path, json=body)
        if not reply.is_success:
            raise RuntimeError(f"Keepwarm answered {reply.status_code}: {reply.text}")
        return reply.json()

    def wait_until(self, name: str, reached: Callable[[Any], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not reached(service := self.call("GET", f"{name}/")):
            if service["status"] == "Failed" or time.monotonic() > deadline:
                raise RuntimeError(f"{name} is {service['status']}. {service['reason']}")
            time.sleep(0.5)


@contextlib.contextmanager
def running_install(folder: Path, variables: Mapping[str, str] = {}) -> Iterator[Install]:
    program, log = Path(sys.executable).with_name("keepwarm"), folder / "keepwarm.log"
    host, port, _ = own_address()
    own = {"KEEPWARM_HOME": str(folder / "home"), "KEEPWARM_HOST": host, "KEEPWARM_PORT": str(port)}
    environment = {**os.environ, **variables, **own}
    with (
        log.open("wb") as output,
        subprocess.Popen([program, "up"], env=environment, stdout=output, stderr=output) as up,
    ):
        try:
            while "Press Ctrl-C" not in log.read_text():
                if up.poll() is not None:
                    raise RuntimeError(f"Keepwarm did not start:\n{log.read_text()}")
                time.sleep(0.1)
            token = subprocess.check_output([program, "token"], env=environment, text=True)
            with httpx2.Client(
                base_url=f"http://{host}:{port}/api/v1/workspaces/default/services/",
                headers={"Authorization": f"Bearer {token.strip()}"},
                timeout=60,
                trust_env=False,
            ) as api:
                yield Install(folder / "home", api)
        finally:
            up.terminate()
