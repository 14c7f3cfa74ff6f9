"""A seeded home, and the console's web server on it. No worker, pod or router runs."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import httpx2
import msgspec

from benchmarks.pods import own_address
from console.launch.web import web_server

SERVICES = "/workspaces/default/services/"
_START_SECONDS = 60


class Access(msgspec.Struct):
    token: str
    administrator: dict[str, str]  # cookies
    developer: dict[str, str]
    model: str
    reads: dict[str, list[str]]


@dataclass(frozen=True)
class Site:
    url: str
    access: Access

    def client(self, cookies: dict[str, str] | None = None) -> httpx2.Client:
        """A browser's, or without cookies the administrator's script."""
        headers = {} if cookies else {"Authorization": f"Bearer {self.access.token}"}
        # It is plain HTTP, and loading certificates for each of many clients takes seconds.
        transport = httpx2.HTTPTransport(verify=False)
        return httpx2.Client(
            base_url=self.url, cookies=cookies, headers=headers, timeout=60, transport=transport
        )


def name_of(number: int) -> str:
    return f"service-{number:04}"


@contextlib.contextmanager
def running_site(home: Path, services: int, broker: str) -> Iterator[Site]:
    host, port, _ = own_address()
    theirs = ("KEEPWARM_", "DATABASE_URL")  # or a real install would be filled with made-up rows
    environment = {name: text for name, text in os.environ.items() if not name.startswith(theirs)}
    environment |= {
        "DJANGO_SETTINGS_MODULE": "console.settings",
        "KEEPWARM_HOME": str(home),
        "KEEPWARM_HOST": host,
        "KEEPWARM_PORT": str(port),
        "CELERY_BROKER_URL": broker,
    }
    seed = [sys.executable, "-m", "benchmarks.console.seed", str(services)]
    access = msgspec.json.decode(subprocess.check_output(seed, env=environment), type=Access)
    site = Site(f"http://{host}:{port}", access)
    command = [sys.executable, "-m", *web_server(host, port, "benchmarks.console.wsgi:application")]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            _wait_for(site)
            yield site
        finally:
            server.terminate()


def _wait_for(site: Site) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with site.client() as client:
        while time.monotonic() < deadline:
            with contextlib.suppress(httpx2.TransportError):
                client.get("/healthz").raise_for_status()
                return
            time.sleep(0.1)
    raise RuntimeError("The console's web server did not start.")
