import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

PATIENCE = 60_000  # a busy machine must not fail a test
_MARK_LOADED = 'addEventListener("load", () => document.documentElement.dataset.loaded = "")'

expect.set_options(timeout=PATIENCE)


@pytest.fixture
def page():
    """A page in the Chromium on PATH. A script error or a breach of the content policy fails."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Browser tests need chromium on PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page, faults = browser.new_page(viewport={"width": 1400, "height": 900}), []
        page.set_default_timeout(PATIENCE)
        # A control shows before its scripts listen. Each step now waits until no page is loading.
        page.add_init_script(_MARK_LOADED)
        page.add_locator_handler(page.locator("html:not([data-loaded])"), lambda: None)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on(
            "console", lambda said: "Content Security" in said.text and faults.append(said.text)
        )
        yield page
        browser.close()
    assert not faults


def sign_in(page, install):
    page.goto(install.url)
    page.get_by_label("User name").fill("admin")
    page.get_by_label("Password").fill(install.password)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").wait_for()


def open_wizard(page, install):
    sign_in(page, install)
    for link in ("This machine", "default", "Deploy Service", "LLM Deployment"):
        page.get_by_role("main").get_by_role("link", name=link).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
