"""Walks the console by its links, and says what is wrong with each page."""

import uuid
from collections import deque
from urllib.parse import urlsplit

from axe_playwright_python.sync_playwright import Axe
from django.conf import settings
from django.urls import Resolver404, URLPattern, get_resolver, resolve, reverse
from django.urls.converters import UUIDConverter
from playwright.sync_api import expect

WIDE, NARROW = {"width": 1280, "height": 900}, {"width": 400, "height": 800}
_SPRITE = (settings.ROOT / "static/vendor/tabler-icons/icons.svg").read_text()
# These parts of an address choose another page. The others choose what the same page is about.
_PAGE_PARAMETERS = ("slug", "kind")
# Every poll is sent once. Then the page holds still, as it does in a hidden tab.
_POLL_ONCE = """() => {
  document.dispatchEvent(new Event("visibilitychange"));
  Object.defineProperty(document, "hidden", { value: true });
}"""
_LINKS = """() => [
  ...[...document.querySelectorAll("a[href]")].map((link) => link.href),
  ...[...document.querySelectorAll(".stepper button")].map((step) => new URL(`../${step.value}/`, location).href),
]"""  # noqa: E501
# What comes into view is told so after a frame, and may then send a request.
_NEXT_FRAMES = """async () => {
  for (const wait of [requestAnimationFrame, requestAnimationFrame, setTimeout]) {
    await new Promise((resolve) => wait(resolve));
  }
}"""
_AXE = "async ([within, options]) => (await axe.run(within, options)).violations"
# The second look at a page is for what colours, a scrolling table or hidden text can break.
_SECOND_LOOK = [
    *("color-contrast", "link-in-text-block", "scrollable-region-focusable"),
    *("button-name", "link-name", "label", "select-name", "aria-hidden-focus"),
]


class Crawl:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.faults, self.requested, self.visited = [], set(), set()
        self._noticed, self._waiting, self._dialogs = [], deque(), set()
        self._axe = Axe().axe_script
        page.on("request", self._on_request)
        page.on("response", lambda r: r.status >= 400 and self._notice(f"{r.status}: {r.url}"))
        page.on("requestfailed", self._on_failure)
        page.on("console", lambda said: said.type == "error" and self._notice(said.text))
        # Leaving a page cuts its requests off, and htmx reports that.
        page.on("framenavigated", lambda _: self._noticed.clear())

    def follow_links(self):
        while self._waiting:
            url = self._waiting.popleft()
            if _kind_of(url) in self.visited:
                continue
            reply = self.page.request.get(url)
            if not reply.ok:
                self.faults.append(f"{url}: {reply.status}")
            elif (
                "html" in reply.headers["content-type"] and _kind_of(reply.url) not in self.visited
            ):
                self.page.goto(reply.url)
                self.check()
            self.visited.add(_kind_of(url))
            self.requested.add(_kind_of(url)[0])

    def check(self):
        """The page that is open: wide and light, then narrow and dark."""
        page = self.page
        self.visited.add(_kind_of(page.url))
        page.evaluate(_POLL_ONCE)
        self._settle()
        page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
        page.evaluate(self._axe)
        dialogs = set(page.locator("dialog").evaluate_all("all => all.map((each) => each.id)"))
        for theme, size in (("light", WIDE), ("dark", NARROW)):
            self.show(theme, size)
            self.look(theme)
            for name in dialogs - self._dialogs:
                page.locator(f"dialog#{name}").evaluate("dialog => dialog.showModal()")
                self._settle()
                self._run_axe(theme, f"dialog#{name}")
                page.locator(f"dialog#{name}").evaluate("dialog => dialog.close()")
        self._dialogs |= dialogs
        if page.get_by_role("heading", level=1).count() != 1:
            self._notice("It needs one h1.")
        if missing := self._missing_icons():
            self._notice(f"Icons that the sprite lacks: {missing}")
        self._waiting.extend(link for link in page.evaluate(_LINKS) if link.startswith(self.url))
        self.faults += [f"{urlsplit(page.url).path}: {fault}" for fault in self._noticed]
        self.show("light", WIDE)

    def show(self, theme, size):
        self.page.emulate_media(color_scheme=theme, reduced_motion="reduce")
        self.page.set_viewport_size(size)
        expect(self.page.locator("html")).to_have_attribute("data-bs-theme", theme)

    def look(self, theme):
        self._run_axe(theme, "html")
        beyond = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
        if pixels := self.page.evaluate(beyond):
            self._notice(f"{pixels} px wider than the window of {self.page.viewport_size['width']}")

    def never_requested(self):
        """The names of the addresses outside the API that answer a GET, and got none."""
        patterns = (p for p in get_resolver().url_patterns if isinstance(p, URLPattern))
        left = (p for p in patterns if p.name and p.name not in self.requested)
        return {pattern.name for pattern in left if self._answers_get(pattern)}

    def _answers_get(self, pattern):
        values = {
            name: uuid.uuid4() if isinstance(converter, UUIDConverter) else "1"
            for name, converter in pattern.pattern.converters.items()
        }
        path = reverse(pattern.name, kwargs=values)
        reply = self.page.request.fetch(self.url + path, method="OPTIONS", max_redirects=0)
        return "GET" in reply.headers.get("allow", "GET")

    def _settle(self):
        self.page.evaluate(_NEXT_FRAMES)
        loading = self.page.locator(".htmx-request, #reference:not(:has(.opblock))")
        expect(loading).to_have_count(0, timeout=60_000)

    def _run_axe(self, theme, within):
        rules = {"runOnly": _SECOND_LOOK} if theme == "dark" else {}
        options = {"resultTypes": ["violations"], "preload": False} | rules
        for violation in self.page.evaluate(_AXE, [within, options]):
            if violation["impact"] in ("serious", "critical"):
                nodes = violation["nodes"]
                first = f"{nodes[0]['html']} {nodes[0]['failureSummary']}"
                self._notice(f"{violation['id']} in {theme}, {len(nodes)} times: {first}")

    def _missing_icons(self):
        used = self.page.locator("use").evaluate_all("all => all.map((use) => use.href.baseVal)")
        names = {urlsplit(url).fragment for url in used}
        return {name for name in names if f'id="{name}"' not in _SPRITE}

    def _on_request(self, request):
        if request.url.startswith(f"{self.url}/"):
            self.requested.add(_kind_of(request.url)[0])
        elif not request.url.startswith(("data:", "blob:")):
            self.faults.append(f"{self.page.url} asks another host for {request.url}")

    def _on_failure(self, request):
        if request.failure != "net::ERR_ABORTED":
            self._notice(f"{request.failure}: {request.url}")

    def _notice(self, fault):
        self._noticed.append(fault)


def _kind_of(url):
    try:
        match = resolve(urlsplit(url).path)
    except Resolver404:
        return (url,)
    return match.url_name, *map(match.kwargs.get, _PAGE_PARAMETERS)
