import json

import httpx2
import pytest
from playwright.sync_api import expect

from tests.standin.model import BLOCK
from tests.support.browser import press, sign_in
from tests.support.sealed import config_of
from tests.support.waiting import wait_for

MARKUP = "<img src=x> <b>bold</b>"


class Engine:
    """Steers a service's only stand-in pod."""

    def __init__(self, config):
        self._http = httpx2.Client(
            base_url=f"http://{config['host']}:{config['port']}/standin/",
            headers={"Authorization": f"Bearer {config['secret']}"},
            trust_env=False,
            timeout=30,
        )

    def set(self, **settings):
        self._http.patch("settings", json=settings).raise_for_status()

    def requests(self):
        return self._http.get("requests").json()

    def wait_for(self, *outcomes):
        wait_for(lambda: tuple(each["outcome"] for each in self.requests()) == outcomes)


@pytest.fixture
def engine(install):
    service = install.deploy("bot", replicas=1)
    service.wait("Running")
    return Engine(config_of(install, service.pods()[0]["name"]))


def test_a_reader_that_leaves_before_the_first_token_aborts_the_request(install, engine):
    engine.set(seconds_before_headers=600)
    chat = {"messages": [{"role": "user", "content": "Hi"}]}
    with install.api.stream("POST", "bot/playground/", json=chat) as reply:
        assert reply.status_code == 200
        engine.wait_for("running")
    engine.wait_for("aborted")


@pytest.mark.browser
def test_a_chat_shows_how_each_turn_was_served_and_the_inspector_explains(install, engine, page):
    sign_in(page, install)
    page.goto(f"{install.url}/workspaces/default/services/bot/")
    page.get_by_role("link", name="Playground").click()
    message, turns = page.get_by_label("Message", exact=True), page.locator(".turn")

    def say(text):
        expect(page.get_by_role("button", name="Send")).to_be_visible()
        message.fill(text)
        message.press("Enter")

    engine.set(text=MARKUP)
    page.get_by_label("System prompt").fill("x" * BLOCK)
    say("One")
    expect(turns.last.locator("[data-slot=cached]")).to_contain_text("0 of ")
    expect(turns.last.locator("[data-slot=text]")).to_have_text(MARKUP)
    say("Two")
    expect(turns.nth(1).locator("[data-slot=cached]")).to_contain_text(f"{BLOCK} of ")
    expect(turns.last.locator("[data-slot=first_token]")).to_contain_text("s")
    turns.last.get_by_text("Offers compared").click()
    pod = turns.last.locator("[data-slot=pod]").inner_text()
    expect(turns.last.get_by_role("cell", name=pod)).to_be_visible()
    sent = json.loads(engine.requests()[-1]["body"])["messages"]
    assert [each["content"] for each in sent] == ["x" * BLOCK, "One", MARKUP, "Two"]

    engine.set(text="and on " * 1000, seconds_per_token=0.3)
    say("Three")
    expect(turns.nth(2)).to_contain_text("and")
    press(page, "Stop answer")
    expect(turns.last).to_contain_text("Stopped")
    engine.wait_for("answered", "answered", "aborted")

    say("y" * 9000)
    expect(page.locator("#chat-error")).to_contain_text("context length")
    expect(message).to_have_value("y" * 9000)
    press(page, "New chat")
    expect(turns).to_have_count(0)

    page.get_by_role("link", name="Inspector").click()
    page.get_by_role("link", name="A timestamp at the top").click()
    expect(page.locator("#finding")).to_contain_text("A date or time")
    expect(page.locator("#reusable")).to_have_text("0")
    page.get_by_label("Second request").fill(page.get_by_label("First request").input_value())
    press(page, "Compare")
    expect(page.locator("#finding")).to_contain_text("the same prompt")
