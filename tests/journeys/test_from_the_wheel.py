"""The whole path on real vLLM, with the console installed from its wheel outside the checkout."""

import json
import re
import subprocess
import sys
from pathlib import Path

import openai
import pytest
from django.conf import settings
from playwright.sync_api import expect
from uv import find_uv_bin

from tests.support.browser import open_wizard, press
from tests.support.install import Deployed, Install, ask, steady_traffic

pytestmark = [pytest.mark.engine, pytest.mark.timeout(1200)]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
START_SECONDS = 600
QUESTION = "What is the capital of France?"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")

    def uv(*arguments):
        subprocess.run([find_uv_bin(), "--quiet", *arguments], cwd=folder, check=True)

    uv("build", "--wheel", "--out-dir", folder, settings.ROOT)
    uv("venv", "--python", sys.executable, "environment")
    locked = ["--constraints", settings.ROOT / "requirements.txt"]
    uv("pip", "install", "--python", "environment", *locked, *folder.glob("*.whl"))
    return folder / "environment" / "bin" / "keepwarm"


@pytest.fixture
def install(program, tmp_path):
    """Afterwards it is stopped as by Ctrl-C, which must leave nothing behind."""
    shared_memory = set(Path("/dev/shm").iterdir())
    engine = settings.KEEPWARM_ENGINE_PYTHON  # unless the user named one, it finds its own
    with Install(tmp_path, program, KEEPWARM_ENGINE_PYTHON=engine) as install:
        yield install
        processes = install.processes()
        assert install.interrupt() == 0
        assert not [p for p in processes if p.is_running() and p.status() != "zombie"]
        assert set(Path("/dev/shm").iterdir()) <= shared_memory


def answer_to(curl):
    reply = subprocess.check_output(["bash", "-c", curl], text=True, stderr=subprocess.DEVNULL)
    return json.loads(reply)["choices"][0]["message"]["content"]


@pytest.mark.browser
def test_the_wizard_deploys_a_model_that_streams_an_answer(install, page):
    open_wizard(page, install.up())
    page.get_by_label("Service name").fill("support-bot")
    page.get_by_role("radio", name="SmolLM2-135M-Instruct").check()
    expect(page.locator("#about-revision")).to_contain_text("Pinned to", timeout=30_000)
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
    expect(page.locator("#share-device")).to_have_text(re.compile(r"^[1-9]"), timeout=30_000)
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


def test_the_demo_shows_three_tiers_and_a_curl_line_that_works(install):
    install.up("--demo").wait_for_output("max_tokens", START_SECONDS)
    tiers = re.findall(r"^  (\S.*?) +[\d.]+ s +\((demo-\d), ([\d,]+) of", install.output, re.M)
    assert [(source, pod) for source, pod, _ in tiers] == [
        ("computed", "demo-1"),
        ("from the device cache", "demo-1"),
        ("pulled from the other pod", "demo-2"),
    ]
    assert answer_to(install.output[install.output.index("curl ") :])

    counted = Deployed(install, "demo").get("metrics/")["prompt_tokens"]
    assert counted["device"] == counted["peer"] == int(tiers[2][2].replace(",", "")) > 3800
