"""A seeded home, and the console's web server on it. No worker, pod or router runs."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import httpx2
import msgspec

from benchmarks.install import environment_of
from console.launch.web import web_server

API, WORKSPACE = "/api/v1", "/workspaces/default/"
SERVICES = f"{WORKSPACE}services/"
HTMX = {"HX-Request": "true"}
CSRF_SECRET = "a" * 32  # Django asks only that cookie and header agree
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

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> Site:
        """Its first service must be there already."""
        command = [sys.executable, "-m", "benchmarks.console.access"]
        printed = subprocess.check_output(command, env=environment)
        url = "http://{KEEPWARM_HOST}:{KEEPWARM_PORT}".format_map(environment)
        return cls(url, msgspec.json.decode(printed, type=Access))

    def client(self, cookies: dict[str, str] | None = None) -> httpx2.Client:
        """A browser's, or without cookies the administrator's script."""
        bearer = {"Authorization": f"Bearer {self.access.token}"}
        headers = {"X-CSRFToken": CSRF_SECRET} if cookies else bearer
        # It is plain HTTP, and loading certificates for each of many clients takes seconds.
        transport = httpx2.HTTPTransport(verify=False)
        return httpx2.Client(
            base_url=self.url, cookies=cookies, headers=headers, timeout=60, transport=transport
        )


def name_of(number: int) -> str:
    return f"service-{number:04}"


@contextlib.contextmanager
def running_site(home: Path, services: int, broker: str) -> Iterator[Site]:
    environment = environment_of(home, {"CELERY_BROKER_URL": broker})
    host, port = environment["KEEPWARM_HOST"], int(environment["KEEPWARM_PORT"])
    seed = [sys.executable, "-m", "benchmarks.console.seed", str(services)]
    subprocess.run(seed, env=environment, check=True)
    site = Site.of(environment)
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
