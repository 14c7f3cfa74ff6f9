"""The whole path on real vLLM, with the console installed from its wheel outside the checkout."""

import re

import openai
import pytest
from playwright.sync_api import expect

from tests.journeys.answers import START_SECONDS, answer_to
from tests.support.browser import open_wizard, press
from tests.support.install import ask, steady_traffic

pytestmark = [pytest.mark.engine, pytest.mark.timeout(1200)]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France?"


@pytest.fixture
def install(installed, wheel, engine):
    with installed(wheel, engine) as install:
        yield install


@pytest.mark.browser
def test_the_wizard_deploys_a_model_that_streams_an_answer(install, page):
    open_wizard(page, install.up())
    page.get_by_label("Service name").fill("support-bot")
    page.get_by_role("radio", name="SmolLM2-135M-Instruct").check()
    expect(page.locator("#about-revision")).to_contain_text("Pinned to")
    for _ in range(3):
        press(page, "Next")
    page.get_by_label("Context cache capacity").fill("450MiB")
    expect(page.locator("#context-tokens")).to_have_text("20,480")
    for _ in range(3):
        press(page, "Next")
    expect(page.locator("#curl")).to_contain_text(MODEL)
    press(page, "Deploy")

    key, curl = page.locator("#key").inner_text(), page.locator("#curl").inner_text()
    status = page.locator("#service-status")
    expect(status).to_have_text(re.compile("Running|Failed"), timeout=START_SECONDS * 1000)
    assert status.inner_text() == "Running", page.locator("#service-reason").inner_text()
    assert answer_to(curl)
    page.get_by_role("link", name="Go to the service").click()
    client = openai.OpenAI(base_url=page.locator("#endpoint").inner_text(), api_key=key)
    for _ in range(2):
        assert "Paris" in ask(client, "support-bot", "Be brief. " * 60 + QUESTION, max_tokens=16)

    page.get_by_role("link", name="Monitoring").click()
    expect(page.locator("#share-device")).to_have_text(re.compile(r"^[1-9]"))
    expect(page.locator("#chart canvas")).to_be_visible()


def test_rest_alone_deploys_a_model_and_neither_a_bad_update_nor_a_good_one_fails_a_request(
    install,
):
    service = install.up().deploy("support-bot", model=MODEL, context_cache={"enabled": False})
    service.wait("Running", START_SECONDS)
    client = service.client()
    assert "Paris" in ask(client, MODEL, QUESTION, max_tokens=16)

    with steady_traffic(client, "support-bot", callers=1, pause=1):
        service.patch(engine={"max_num_seqs": 32, "args": ["--max-num-batched-tokens", "16"]})
        assert "max_num_batched_tokens" in service.wait("Degraded", START_SECONDS)["reason"]
        service.patch(engine={"args": None}, context_cache={"enabled": True})
        service.wait("Running", START_SECONDS)
    assert [pod["name"] for pod in service.pods()] == ["support-bot-2"]
