"""Times reads and writes, one after another, in rounds."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import httpx2

from benchmarks.console.site import API, Site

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
    """Calls the API as the administrator's script, and pages as their browser."""

    def __init__(self, site: Site, routes: Iterable[str], errands: Iterable[Errand] = ()) -> None:
        self.site, self._errands = site, list(errands)
        self._script, self._browser = site.client(), site.client(site.access.administrator)
        self._samples: defaultdict[str, Samples] = defaultdict(Samples)
        # They sort after the seeded services, which so stay on the list's first page.
        self._names = (f"written-{number}" for number in count())
        # These first calls also warm the server up.
        wanted = {route: site.access.reads[route] for route in routes}
        self._reads = {route: paths for route, paths in wanted.items() if self._takes_get(paths)}
        self._run_errands()

    def measure(self, rounds: int) -> dict[str, Samples]:
        """A route with several addresses takes them in turn."""
        self._samples = defaultdict(Samples)
        for number in range(rounds):
            for route, paths in self._reads.items():
                if not self._samples[route].is_enough:
                    self.time(route, "GET", paths[number % len(paths)])
            self._run_errands()
        return dict(self._samples)

    def time(
        self, route: str, method: str, path: str, shows: str = "", **request: Any
    ) -> httpx2.Response:
        """A page refuses with a 200 too, so name what its headers or text must show."""
        client = self._client(path)
        prepared = client.build_request(method, path, **request)
        started = time.perf_counter()
        reply = client.send(prepared)
        self._samples[route].seconds.append(time.perf_counter() - started)
        is_shown = not shows or shows in reply.headers or shows in reply.text
        if reply.is_error or not is_shown or "/sign-in/" in reply.headers.get("Location", ""):
            raise RuntimeError(f"{method} {path} got {reply.status_code}: {reply.text[:500]}")
        if queries := reply.headers.get("X-Queries"):
            self._samples[route].queries[path] = int(queries)
        return reply

    def _run_errands(self) -> None:
        for errand in self._errands:
            errand(self, next(self._names))

    def _takes_get(self, paths: list[str]) -> bool:
        return all(self._client(path).get(path).status_code != 405 for path in paths)

    def _client(self, path: str) -> httpx2.Client:
        return self._script if path.startswith(API) and "/docs/" not in path else self._browser


type Errand = Callable[[Caller, str], None]  # a few timed calls, given a name that is still free
