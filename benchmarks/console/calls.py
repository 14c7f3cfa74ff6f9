"""Times every read and the main writes, one after another, in rounds."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import httpx2

from benchmarks.console.site import SERVICES, Site

_API = "/api/v1"
_MOST_SECONDS = 4  # for one route, so that a slow one cannot hold the run up
_LEAST_SAMPLES = 3


@dataclass
class Samples:
    seconds: list[float] = field(default_factory=list)
    queries: dict[str, int] = field(default_factory=dict)  # by address, when it was last asked

    @property
    def is_enough(self) -> bool:
        return len(self.seconds) >= _LEAST_SAMPLES and sum(self.seconds) > _MOST_SECONDS


class Caller:
    def __init__(self, site: Site, only: str) -> None:
        self._site, self._only = site, only
        self._script, self._browser = site.client(), site.client(site.access.administrator)
        self._samples: defaultdict[str, Samples] = defaultdict(Samples)
        self._numbers = count()
        wanted = {route: paths for route, paths in site.access.reads.items() if only in route}
        # This also warms the server up.
        self._reads = {route: paths for route, paths in wanted.items() if self._takes_get(paths)}

    def measure(self, rounds: int) -> dict[str, Samples]:
        """A route with several addresses takes them in turn."""
        self._samples = defaultdict(Samples)
        for number in range(rounds):
            for route, paths in self._reads.items():
                if not self._samples[route].is_enough:
                    self._time(route, "GET", paths[number % len(paths)])
            if self._only in "write":
                self._write()
        return dict(self._samples)

    def _write(self) -> None:
        name = f"new-{next(self._numbers)}"
        services, spec = f"{_API}{SERVICES}", {"name": name, "model": self._site.access.model}
        service, dry_run = f"{services}{name}/", f"{_API}/workspaces/default/import/?dry_run=true"
        self._time("write: dry run", "POST", dry_run, spec)
        self._time("write: deploy", "POST", services, spec)
        self._time("write: scale", "PATCH", service, {"replicas": 2})
        self._time("write: rollback", "POST", f"{service}revisions/1/rollback/")
        for action in ("restart", "stop", "start"):
            self._time(f"write: {action}", "POST", f"{service}{action}/")
        key = self._time("write: create a key", "POST", f"{service}keys/", {"tenant": "web"})
        self._time("write: revoke a key", "DELETE", f"{service}keys/{key.json()['id']}/")
        self._time("write: delete", "DELETE", service)
        token = self._time("write: create a token", "POST", f"{_API}/tokens/", {"name": name})
        self._time("write: revoke a token", "DELETE", f"{_API}/tokens/{token.json()['id']}/")

    def _takes_get(self, paths: list[str]) -> bool:
        return all(self._client(path).get(path).status_code != 405 for path in paths)

    def _client(self, path: str) -> httpx2.Client:
        return self._script if path.startswith(_API) and "/docs/" not in path else self._browser

    def _time(self, route: str, method: str, path: str, body: Any = None) -> httpx2.Response:
        started = time.perf_counter()
        reply = self._client(path).request(method, path, json=body)
        self._samples[route].seconds.append(time.perf_counter() - started)
        if reply.is_error or "/sign-in/" in reply.headers.get("Location", ""):
            raise RuntimeError(f"{method} {path} got {reply.status_code}: {reply.text[:500]}")
        self._samples[route].queries[path] = int(reply.headers["X-Queries"])
        return reply
