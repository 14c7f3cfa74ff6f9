import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.browser import press, sign_in

pytestmark = pytest.mark.browser


def follow(page, name):
    page.get_by_role("main").get_by_role("link", name=name, exact=True).click()


def test_a_spec_is_imported_changed_rolled_back_exported_and_cloned(install, page):
    sign_in(page, install)
    page.goto(f"{install.url}/workspaces/default/services/")
    follow(page, "Import")
    content = f"name: filed\nmodel: {install.model()}\n".encode()
    upload = {"name": "filed.yaml", "mimeType": "application/yaml", "buffer": content}
    page.get_by_label("Or a file").set_input_files(upload)
    press(page, "Dry run")
    expect(page.locator("#fit-verdict")).to_contain_text("Fits.")
    press(page, "Apply")
    expect(page.locator("#service-status")).to_have_text("Running")
    expect(page.locator("#node-inference")).to_contain_text("1 of 1")

    key = install.api.post("filed/keys/", json={}).json()["key"]
    page.get_by_role("radio", name="Python").check()
    example = [sys.executable, "-c", page.locator("#python").inner_text()]
    environment = os.environ | {"KEEPWARM_KEY": key, "no_proxy": "*"}
    assert subprocess.check_output(example, env=environment).strip()

    press(page, "Scale")
    page.get_by_label("Inference pods").fill("5000")
    page.get_by_role("dialog").get_by_role("button", name="Scale").click()
    expect(page.get_by_role("dialog")).to_contain_text("Nothing was changed.")
    expect(page.get_by_label("Inference pods")).to_have_value("5000")
    press(page, "Cancel")

    follow(page, "Settings")
    follow(page, "Change as YAML")
    text = page.get_by_label("YAML or JSON")
    text.fill(text.input_value() + "router: {max_retries: 5}")
    press(page, "Dry run")
    expect(page.locator("#pods-verdict")).to_contain_text("No inference pod is replaced.")
    press(page, "Apply")
    follow(page, "Revision 2")
    expect(page.locator("#diff ins")).to_have_text("5")
    follow(page, "All revisions")
    follow(page, "Revision 1")
    press(page, "Roll back to revision 1")
    expect(page.get_by_role("link", name="Revision 3")).to_be_visible()

    follow(page, "Settings")
    with page.expect_download() as download:
        follow(page, "Export YAML")
    assert download.value.path().read_bytes() == b"spec_version: 1\n" + content
    press(page, "Clone")
    page.get_by_role("dialog").get_by_role("button", name="Clone").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("filed-copy")


def test_refreshes_disturb_neither_typing_nor_reading(install, page):
    service = install.deploy("watched")
    sign_in(page, install)
    page.goto(f"{install.url}/workspaces/default/services/")
    search = page.get_by_label("Search by name or model")
    search.press_sequentially("wat")
    expect(page.locator("#row-watched .state")).to_have_text("Running")
    page.keyboard.type("chless")
    expect(page.get_by_text("No service matches")).to_be_visible()
    page.reload()
    expect(search).to_have_value("watchless")

    (file,) = install.home.glob(f"services/*/{service.pods()[0]['name']}/output.log")

    def write(text):
        with file.open("a") as output:
            output.write(text)

    write("filler\n" * 300)
    page.goto(f"{install.url}/workspaces/default/services/watched/logs/")
    log, following = page.locator("#log"), page.get_by_label("Follow")
    page.get_by_label("Lines that contain").fill("news")
    write("First news.\n")
    expect(log).to_contain_text("First news.")

    log.evaluate("log => log.scrollTop = 0")
    expect(following).not_to_be_checked()
    write("Second news.\n")
    for _ in range(3):  # polls never overlap, so one has come back with it by then
        page.wait_for_event("request")
    expect(log).not_to_contain_text("Second news.")
    following.check()
    expect(log).to_contain_text("Second news.")

    page.get_by_label("Lines that contain").press("Enter")
    expect(log).to_have_text("First news.\nSecond news.")
    follow(page, "Previous run")
    expect(log).to_contain_text("has had only one run")
