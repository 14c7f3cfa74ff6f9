import pytest
from playwright.sync_api import expect

from tests.support.browser import open_wizard, press
from tests.support.install import Deployed

pytestmark = pytest.mark.browser


def test_the_wizard_turns_it_on_and_the_tab_shows_and_invalidates_entries(install, page):
    open_wizard(page, install)
    page.get_by_label("Service name").fill("faq")
    page.get_by_label("Hub id or folder").fill(str(install.model()))
    page.get_by_role("button", name="Result cache").click()
    expect(page.get_by_label("Keep answers for")).to_be_hidden()
    page.get_by_role("switch").check()
    expect(page.get_by_label("Similarity threshold")).to_be_hidden()
    page.get_by_role("radio", name="Normalized").check()
    page.get_by_label("Keep sampled answers for").fill("2h")
    expect(page.locator("#about-result_cache_sampled_ttl")).to_contain_text("no more than the ttl")
    page.get_by_label("Keep answers for").fill("3h")
    press(page, "Deploy")
    expect(page.locator("#key")).to_contain_text("kw-")
    service = Deployed(install, "faq")
    service.wait("Running")
    client = service.client("acme")

    def hits(question, tag="other"):
        reply = client.chat.completions.with_raw_response.create(
            model="faq",
            messages=[{"role": "user", "content": question}],
            max_tokens=4,
            temperature=0,
            extra_headers={"X-Keepwarm-Cache-Tags": tag},
        )
        return "; hit" in reply.headers["Cache-Status"]

    asked = [hits("one", "prices"), hits("two"), hits("three"), hits(" one", "prices")]
    assert asked == [False, False, False, True]
    page.get_by_role("link", name="Go to the service").click()
    page.get_by_role("link", name="Result cache", exact=True).click()
    expect(page.locator("#result-hit-rate")).to_have_text("25.0%")
    expect(page.locator("#chart canvas")).to_be_visible()
    rows = page.locator("#entries tbody tr")
    expect(rows).to_have_count(3)

    page.get_by_label("Filter by tag").fill("prices")
    press(page, "List")
    expect(rows).to_have_count(1)
    page.once("dialog", lambda question: question.accept())
    rows.get_by_role("button", name="Invalidate").click()
    expect(page.get_by_role("alert")).to_contain_text("Invalidated the entries with key")
    expect(rows).to_have_count(2)
    assert [hits("one", "prices"), hits("two")] == [False, True]

    press(page, "Invalidate…")
    page.get_by_role("dialog").get_by_label("Tag").fill("other")
    page.get_by_role("dialog").get_by_role("button", name="Invalidate").click()
    expect(page.get_by_role("alert")).to_contain_text("with tag other")
    assert [hits("one", "prices"), hits("two")] == [True, False]

    press(page, "Invalidate all")
    page.get_by_role("dialog").get_by_role("button", name="Invalidate all").click()
    expect(rows).to_have_text("No entries.")
    assert not hits("one")
    expect(page.locator("#result-hit-rate")).to_have_text("33.3%")
