import socket

import pytest

from tests.support.browser import press, sign_in
from tests.support.crawl import Crawl
from tests.support.fake_cluster import kubeconfig
from tests.support.install import Deployed, ask

pytestmark = pytest.mark.browser


@pytest.fixture
def editable_rows(install):
    """A new install has no member, no cluster, and no template that may be edited."""
    api, closed = f"{install.url}/api/v1/", socket.socket()
    closed.bind(("127.0.0.1", 0))
    nowhere = kubeconfig({"server": f"https://127.0.0.1:{closed.getsockname()[1]}"})
    rows = {
        "regions/": {"name": "crawled", "runtime": "kubernetes", "kubeconfig": nowhere},
        "templates/": {"name": "crawled", "spec": {"replicas": 2}},
        "users/": {"name": "crawled", "password": "a long way round"},
        "workspaces/default/members/": {"name": "crawled", "role": "viewer"},
    }
    for path, row in rows.items():
        install.api.post(api + path, json=row).raise_for_status()
    yield
    for path in reversed(rows):
        install.api.delete(f"{api}{path}crawled/").raise_for_status()
    closed.close()


def crawl_a_busy_install(install, crawl):
    page, model = crawl.page, str(install.model())
    page.goto(install.url)
    crawl.check()
    sign_in(page, install)
    page.goto(f"{install.url}/workspaces/default/deploy/llm/")
    page.get_by_label("Service name").fill("busy")
    page.get_by_label("Hub id or folder").fill(model)
    press(page, "Deploy")
    page.wait_for_url("**/deployed/")
    crawl.check()

    service = Deployed(install, "busy")
    service.patch(replicas=2, result_cache={"enabled": True})
    service.wait("Running", 120)
    for tenant in ("web", "mobile"):
        client = service.client(tenant)
        for number in (1, 2, 3, 1):
            ask(client, "busy", "Answer briefly, and in English. " * 30 + f"Question {number}")
    service.get("metrics/")  # which reads the counters now
    crawl.follow_links()

    # What a page shows only in answer to its form.
    base = f"{install.url}/workspaces/default"
    spec = f"name: busy\nmodel: {model}"
    for path, label, text, button, answer in (
        ("services/busy/playground/", "Message", "Hello", "Send", ".served details:not([hidden])"),
        ("import/?edit=busy", "YAML or JSON", spec, "Dry run", "#dry-run"),
        ("services/busy/keys/", "Tenant", "no such name!", "Create key", ".field-error"),
    ):
        page.goto(f"{base}/{path}")
        page.get_by_label(label, exact=True).fill(text)
        press(page, button)
        page.locator(answer).wait_for()
        page.wait_for_load_state()
        crawl.check()
    page.goto(f"{base}/services/busy/inspector/")
    page.goto(page.locator(".examples a").first.evaluate("link => link.href"))
    crawl.check()
    page.goto(f"{install.url}/administration/regions/new/")  # offered only while there is none
    crawl.check()


@pytest.mark.timeout(900)
@pytest.mark.usefixtures("editable_rows")
def test_every_page_is_accessible_in_both_themes_fits_a_phone_and_needs_no_internet(install, page):
    crawl = Crawl(page, install.url)

    crawl_a_busy_install(install, crawl)

    assert not crawl.faults, "\n".join(crawl.faults)
    assert crawl.never_requested() == {"health"}  # which is for load balancers


def test_the_crawl_notices_each_kind_of_fault(install, page):
    sign_in(page, install)
    crawl = Crawl(page, install.url)
    page.locator("main").evaluate(
        """(main) => new Promise((resolve) => {
          main.innerHTML = '<img src="/missing.png"><button></button>';
          main.lastChild.style.width = "900px";
          main.firstChild.onerror = resolve;
        })"""
    )

    crawl.check()

    found = "\n".join(crawl.faults)
    for fault in ("image-alt in light", "button-name in dark", "404", "window of 400", "one h1"):
        assert fault in found
    assert "tokens" in crawl.never_requested()
    assert "revoke-token" not in crawl.never_requested()
