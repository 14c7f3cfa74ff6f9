"""Credentials and the audit log, in a browser."""

import re

import httpx2
import pytest
from playwright.sync_api import expect

from tests.support.browser import press, sign_in

pytestmark = pytest.mark.browser


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def status_with(credential, url):
    headers = {"Authorization": f"Bearer {credential}"}
    return httpx2.get(url, headers=headers, trust_env=False, timeout=30).status_code


def test_a_token_and_a_limited_key_are_made_used_revoked_and_found_in_the_audit_log(install, page):
    service = install.deploy("limited")
    page.on("dialog", lambda question: question.accept())
    sign_in(page, install)

    follow(page, "API tokens")
    page.get_by_label("Name", exact=True).fill("nightly job")
    press(page, "Create token")
    token, api = page.locator("#token").inner_text(), f"{install.url}/api/v1/workspaces/"
    assert status_with(token, api) == 200
    press(page, "Revoke nightly job")
    expect(page.get_by_text("is revoked.")).to_be_visible()
    assert status_with(token, api) == 401

    models = service.wait("Running")["endpoint"] + "/models"
    page.goto(f"{install.url}/workspaces/default/services/limited/keys/")
    page.get_by_label("Tenant").fill("acme")
    page.get_by_label("Requests a minute").fill("few")
    press(page, "Create key")
    expect(page.get_by_label("Requests a minute")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Requests a minute").fill("1")
    press(page, "Create key")
    key = page.locator("#key").inner_text()
    assert [status_with(key, models) for _ in range(2)] == [200, 429]
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("No keys yet")).to_be_visible()
    assert status_with(key, models) == 401

    page.goto(f"{install.url}/workspaces/default/audit/")
    page.get_by_label("Subject or detail").fill("limited")
    page.get_by_label("Action").select_option("key")
    press(page, "Filter")
    entries = [re.compile(rf"admin\s+key\.{verb}\s+limited") for verb in ("revoke", "create")]
    expect(page.locator("tbody tr")).to_have_text(entries)


def test_a_hub_token_is_saved_and_removed_and_a_password_is_changed_and_reset(install, page):
    page.on("dialog", lambda question: question.accept())
    sign_in(page, install)
    page.goto(f"{install.url}/workspaces/default/secrets/")
    page.get_by_label("Token", exact=True).fill("hf_typedIntoTheBrowser")
    press(page, "Save token")
    expect(page.get_by_text("admin saved it")).to_be_visible()
    press(page, "Remove token")
    expect(page.get_by_text("Not set")).to_be_visible()

    follow(page, "Password")
    page.get_by_label("Current password").fill(install.password)
    for label in ("New password", "New password again"):
        page.get_by_label(label, exact=True).fill("wool and embers")
    try:
        press(page, "Change password")
        expect(page.get_by_text("Your password is changed")).to_be_visible()
    finally:
        install.password = re.search(r"Password: +(\S+)", install.run("reset-password").stdout)[1]
    sign_in(page, install)  # the reset has signed this browser out
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
