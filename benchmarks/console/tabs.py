"""Simulated tabs. Each loads a page, then polls as the page's markup tells a browser to."""

import contextlib
import random
import re
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from html.parser import HTMLParser
from itertools import cycle

from benchmarks.console.site import HTMX, SERVICES, Site, name_of
from console.live import HEADER

_SERVICE = SERVICES + "{name}/"
_PAGES = (
    *(SERVICES, SERVICES, SERVICES, _SERVICE, _SERVICE),
    *(f"{_SERVICE}logs/", f"{_SERVICE}pods/", f"{_SERVICE}monitoring/"),
    *("/workspaces/default/dashboard/", "/workspaces/default/dashboard/?range=24h"),
)


@dataclass
class _Poll:
    path: str
    seconds: int
    version: str | None


class _Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.polls: list[_Poll] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if every := re.search(r"every (\d+)s", given.get("hx-trigger") or ""):
            self.polls.append(_Poll(str(given["hx-get"]), int(every[1]), given.get("data-version")))


@contextlib.contextmanager
def open_tabs(site: Site, tabs: int) -> Iterator[list[float]]:
    """Yields the times of their polls, which grow until it is left."""
    closed, times = threading.Event(), list[float]()

    def keep_polling(poll: _Poll) -> None:
        due = time.perf_counter() + random.uniform(0, poll.seconds)
        with site.client(site.access.developer) as client:
            while not closed.wait(max(0, due - time.perf_counter())):
                version = {} if poll.version is None else {HEADER: poll.version}
                started = time.perf_counter()
                reply = client.get(poll.path, headers=HTMX | version)
                times.append(time.perf_counter() - started)
                if version:
                    poll.version = reply.headers.get(HEADER, poll.version)
                reply.raise_for_status()
                while due < time.perf_counter():  # as a browser drops those that fall due meanwhile
                    due += poll.seconds

    with site.client(site.access.developer) as client:
        paths = (page.format(name=name_of(n)) for n, page in zip(range(tabs), cycle(_PAGES)))
        pages = [_Page(client.get(path).raise_for_status().text) for path in paths]
    assert all(page.polls for page in pages)
    polls = [poll for page in pages for poll in page.polls]
    with ThreadPoolExecutor(len(polls) or 1) as pool:
        running = [pool.submit(keep_polling, poll) for poll in polls]
        try:
            yield times
        finally:
            closed.set()
    for each in running:
        each.result()
