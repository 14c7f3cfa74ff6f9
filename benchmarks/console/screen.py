"""Seconds from a call that changes a service's status until a real browser shows the new one."""

import random
import shutil
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.console.site import API, SERVICES, Site, name_of

_SERVICE = f"{SERVICES}{name_of(1)}/"
_SHOWN_AT = {SERVICES: f"#row-{name_of(1)} .state", _SERVICE: "#service-status"}
_WATCH = Path(__file__).with_name("watch.js").read_text()
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def status_delays(site: Site, changes: int) -> list[float]:
    """Two for each change: in the list, and on the service's own page."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        raise RuntimeError("This needs chromium on PATH. --changes 0 leaves it out.")
    delays = []
    with sync_playwright() as playwright, site.client() as api:
        browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET).new_context()
        cookies = site.access.developer.items()
        browser.add_cookies([{"name": k, "value": v, "url": site.url} for k, v in cookies])
        api.post(f"{API}{_SERVICE}start/").raise_for_status()
        pages = {selector: browser.new_page() for selector in _SHOWN_AT.values()}
        for path, selector in _SHOWN_AT.items():
            pages[selector].goto(site.url + path)
        for number in range(changes):
            action, status = ("start", "Starting") if number % 2 else ("stop", "Stopping")
            for selector, page in pages.items():
                page.evaluate(_WATCH, [selector, status])
            time.sleep(random.random())  # so that a change falls anywhere between two polls
            asked_at = time.time()
            api.post(f"{API}{_SERVICE}{action}/").raise_for_status()
            delays += [page.evaluate("shownAt") / 1000 - asked_at for page in pages.values()]
    return delays
