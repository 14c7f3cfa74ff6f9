from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.install import Install
from tests.support.routers import fresh_text
from tests.support.waiting import wait_for


class Caller:
    """Adds up what the engines say of each prompt, which is also what they count."""

    def __init__(self, service):
        self.service, self.client = service, service.client()
        self.sent = {"requests": 0, "cached": 0, "computed": 0}

    def ask(self, text):
        messages = [{"role": "user", "content": text}]
        usage = self.client.chat.completions.create(model="bot", messages=messages).usage
        cached = usage.prompt_tokens_details.cached_tokens
        self.sent["requests"] += 1
        self.sent["cached"] += cached
        self.sent["computed"] += usage.prompt_tokens - cached

    def ask_amid_readers(self):
        with ThreadPoolExecutor(4) as readers:
            readings = []
            for text in [fresh_text(600), fresh_text(600)] * 3:
                self.ask(text)
                readings += [readers.submit(self.service.get, "metrics/") for _ in range(2)]
            assert all(reading.result()["pods"] for reading in readings)

    def shown(self):
        lifetime = self.service.get("metrics/")["prompt_tokens"]
        total = self.service.get("dashboard/")["total"]
        cached = sum(lifetime.values()) - lifetime["computed"]
        figures = {
            "requests": total["requests"],
            "cached": cached,
            "computed": lifetime["computed"],
        }
        return figures if total["prompt_tokens"] == lifetime else None

    def check(self):
        self.ask_amid_readers()
        wait_for(lambda: self.shown() == self.sent, 60, 0.2)


def test_figures_agree_with_the_engines_across_restarts_and_among_many_readers(tmp_path):
    with Install(tmp_path) as install:
        service = install.up().deploy("bot", replicas=2)
        service.wait("Running")
        caller = Caller(service)
        caller.check()
        for pod in ("bot-1", "bot-router-1"):
            service.crash(pod)
            caller.check()

        caller.ask(fresh_text(600))  # which nobody reads before the console stops
        install.interrupt()
        install.up()
        service.wait("Running")
        caller.check()
        assert caller.sent["cached"] > 0
        causes = service.get("misses/")["causes"]
        assert causes[0]["name"] == "never_seen"


@pytest.mark.browser
def test_the_dashboard_follows_the_traffic_without_losing_its_cursor(install, page):
    service = install.deploy("bot")
    service.wait("Running")
    caller, text = Caller(service), fresh_text(2000)
    sign_in(page, install)
    page.goto(f"{install.url}/workspaces/default/services/bot/monitoring/")
    expect(page.get_by_text("No requests yet")).to_be_visible()
    caller.ask(text)
    expect(page.locator("#requests")).to_have_text("1")

    page.get_by_role("navigation", name="Time range").get_by_role("link", name="24h").click()
    expect(page.get_by_text("The last 24 hours")).to_be_visible()
    canvas = page.locator("#chart canvas").element_handle()
    page.locator("#chart").press("End")
    expect(page.locator("#chart").get_by_role("status")).to_contain_text("Computed")
    caller.ask(text)
    expect(page.locator("#share-device")).not_to_have_text("0.0%")
    assert canvas.evaluate("canvas => canvas.isConnected")
    expect(page.locator("#chart").get_by_role("status")).to_contain_text("Computed")

    page.get_by_role("link", name="Why were tokens computed?").click()
    expect(page.locator("#causes li").first).to_contain_text("Never seen")
    expect(page.locator("#curve-chart canvas")).to_be_visible()
    for url in ("/workspaces/default/dashboard/", "/dashboard/"):
        page.goto(install.url + url)
        expect(page.locator("#services").get_by_role("link", name="bot")).to_be_visible()
