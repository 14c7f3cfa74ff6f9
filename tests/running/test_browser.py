import pytest
from playwright.sync_api import expect

from tests.support.browser import open_wizard, press, sign_in

pytestmark = pytest.mark.browser


def test_choices_outlast_reload_and_back_and_two_clicks_deploy_one_service(install, page):
    open_wizard(page, install)
    page.get_by_label("Service name").fill("twice")
    page.get_by_label("Hub id or folder").fill(str(install.model()))
    press(page, "Next")
    page.get_by_label("Replicas").fill("2")
    expect(page.locator("#about-cores_per_pod")).to_contain_text("for each pod")
    with page.expect_response(lambda reply: "HX-Request".lower() in reply.request.headers):
        page.get_by_label("Cores a pod").fill("1")

    page.reload()
    expect(page.get_by_label("Replicas")).to_have_value("2")
    page.go_back()
    expect(page.get_by_label("Service name")).to_have_value("twice")
    page.get_by_role("button", name="Deploy", exact=True).dblclick()
    expect(page.locator("#key")).to_contain_text("kw-")
    page.go_back()
    expect(page.get_by_text("The first key was shown once")).to_be_visible()

    (service,) = install.api.get("").json()["results"]
    assert service["spec"]["replicas"] == 2


def test_the_fit_follows_typing_and_offers_the_nearest_setting(install, page):
    open_wizard(page, install)
    page.get_by_label("Hub id or folder").fill(str(install.model()))
    expect(page.locator("#verdict")).to_have_text("Fits")
    page.get_by_role("button", name="Global Context Cache").click()

    page.get_by_label("Context cache capacity").fill("64 MiB")
    expect(page.locator("#context-tokens")).to_have_text("262,144")
    page.get_by_label("Context cache capacity").fill("900TiB")
    expect(page.locator("#verdict")).to_have_text("Does not fit")
    press(page, "Use this setting")
    expect(page.locator("#verdict")).to_have_text("Fits")

    page.get_by_role("radio", name="Redis instance").check()
    page.get_by_label("Redis memory").fill("lots")
    expect(page.locator("#about-redis_memory")).to_contain_text("a number and a unit")
    page.get_by_role("switch").uncheck()
    expect(page.locator("#context-tokens")).to_have_text("Off")
    expect(page.get_by_role("radio", name="Redis instance")).to_be_hidden()


def test_the_service_page_is_live_and_its_buttons_work(install, page):
    install.deploy("shown")
    sign_in(page, install)
    page.goto(f"{install.url}/workspaces/default/services/shown/")

    def act(verb):
        press(page, verb)
        page.get_by_role("dialog").get_by_role("button", name=verb).click()

    def sees(status):
        expect(page.locator("#service-status")).to_have_text(status)

    sees("Running")
    page.get_by_role("link", name="shown-redis").click()
    expect(page.locator("#log")).to_contain_text("Ready to accept connections")
    page.get_by_role("link", name="Events", exact=True).click()
    expect(page.get_by_role("list", name="Events")).to_contain_text("shown-1 is ready.")
    act("Stop")
    sees("Stopped")
    press(page, "Start")
    sees("Running")
    act("Delete")
    expect(page.get_by_text("No services yet")).to_be_visible()

    page.get_by_role("link", name="API reference").click()
    expect(page.get_by_text("Deploy a service")).to_be_visible()
