import pytest
from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.crawl import NARROW

pytestmark = pytest.mark.browser

# The focus is drawn on the control, or on the label that stands for it.
IS_RINGED = """(control) => [control, control.parentElement].some((each) => {
  const style = getComputedStyle(each);
  return style.outlineStyle !== "none" && parseFloat(style.outlineWidth) >= 2;
})"""


def tab_to(page, control):
    expect(control).to_be_visible()
    for _ in range(80):
        if control.evaluate("(control) => control === document.activeElement"):
            assert control.evaluate(IS_RINGED)
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {control}")


def enter(page, control):
    tab_to(page, control)
    page.keyboard.press("Enter")


def type_in(page, label, text):
    tab_to(page, page.get_by_label(label))
    page.keyboard.type(text)


def test_a_service_is_deployed_scaled_and_deleted_with_the_keyboard_alone(install, page):
    main, dialog = page.get_by_role("main"), page.get_by_role("dialog")
    page.goto(install.url)
    type_in(page, "User name", "admin")
    type_in(page, "Password", install.password)
    page.keyboard.press("Enter")

    enter(page, page.get_by_role("link", name="Skip to the content"))
    expect(main).to_be_focused()
    for link in ("default", "Deploy Service", "LLM Deployment"):
        enter(page, main.get_by_role("link", name=link))
    type_in(page, "Service name", "typed")
    type_in(page, "Hub id or folder", str(install.model()))
    enter(page, page.get_by_role("button", name="Deploy", exact=True))
    enter(page, page.get_by_role("link", name="Go to the service"))

    scale = main.get_by_role("button", name="Scale").first
    expect(page.get_by_role("link", name="Overview")).to_be_visible()
    expect(page.locator("#service-status")).to_have_text("Running")
    enter(page, scale)
    expect(page.get_by_label("Inference pods", exact=True)).to_be_focused()
    page.keyboard.press("Escape")
    expect(scale).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowUp")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert install.api.get("typed/").json()["spec"]["replicas"] == 2

    enter(page, main.get_by_role("button", name="Delete").first)
    enter(page, dialog.get_by_role("button", name="Delete"))
    expect(page.get_by_text("No services yet")).to_be_visible()


def test_the_theme_follows_the_system_until_one_is_chosen_and_that_is_remembered(install, page):
    def shows(theme):
        expect(page.locator("html")).to_have_attribute("data-bs-theme", theme)

    sign_in(page, install)
    page.emulate_media(color_scheme="dark")
    shows("dark")
    page.get_by_role("radio", name="Light").check()
    shows("light")

    page.goto(f"{install.url}/tokens/")
    shows("light")
    expect(page.get_by_role("radio", name="Light")).to_be_checked()
    page.get_by_role("radio", name="As the system").check()
    shows("dark")


def test_on_a_phone_the_menu_opens_from_a_button(install, page):
    page.set_viewport_size(NARROW)
    sign_in(page, install)
    tokens = page.get_by_role("link", name="API tokens")

    enter(page, page.get_by_role("button", name="Menu"))
    expect(tokens).to_be_visible()
    page.keyboard.press("Escape")
    expect(tokens).to_be_hidden()

    page.keyboard.press("Enter")
    enter(page, tokens)
    expect(page.get_by_role("heading", level=1)).to_have_text("API tokens")


def test_a_hidden_tab_stops_polling_and_catches_up_when_shown(install, page):
    sign_in(page, install)
    page.clock.install()
    page.add_init_script(
        """window.asked = 0;
        document.addEventListener("htmx:before:request", () => asked++);
        Object.defineProperty(document, "hidden", { value: true, configurable: true });"""
    )
    page.goto(f"{install.url}/workspaces/default/services/")
    page.clock.run_for(10_000)
    assert page.evaluate("asked") == 0

    assert page.evaluate(
        """() => {
          Object.defineProperty(document, "hidden", { value: false });
          document.dispatchEvent(new Event("visibilitychange"));
          return asked === 1;
        }"""
    )


def test_the_reference_makes_real_calls_as_the_user(install, page):
    sign_in(page, install)
    page.get_by_role("link", name="API reference").click()
    call = page.locator(".opblock-delete", has_text="Delete a service")

    call.get_by_role("button").first.click()
    call.get_by_role("button", name="Try it out").click()
    call.get_by_placeholder("workspace").fill("default")
    call.get_by_placeholder("name").fill("absent")
    with page.expect_response(lambda reply: reply.request.method == "DELETE") as answered:
        call.get_by_role("button", name="Execute").click()

    assert answered.value.status == 404  # a missing CSRF token would be 403
