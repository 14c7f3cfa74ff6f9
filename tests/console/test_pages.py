import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console import live
from deployments import actions, allocation, planning
from deployments.models import Pod, Role, Service, Status
from deployments.models.services import KEPT_EVENTS
from deployments.runtimes.local.logs import Log, heading
from deployments.runtimes.local.program import Program

LIST = "/workspaces/default/services/"
BOT = f"{LIST}bot/"
TABS = [BOT, *(f"{BOT}{tab}/" for tab in ("pods", "logs", "events", "settings", "revisions/1"))]
HOSTILE = "<script>alert(1)</script>"
HTMX = {"HX-Request": "true"}


class OpenPage:
    """Polls as the browser does."""

    def __init__(self, client, url):
        self.client, page = client, client.get(url).text
        found = re.search(r'hx-get="([^"]+)" hx-trigger="every[^>]+data-version="([^"]+)"', page)
        self.url, self.version = found[1].replace("&amp;", "&"), found[2]

    def poll(self):
        reply = self.client.get(self.url, headers=HTMX | {live.HEADER: self.version})
        self.version = reply.get(live.HEADER, self.version)
        return reply


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 1000

        def time(self):
            return self.now

    monkeypatch.setattr(live, "time", Clock())
    return live.time


@pytest.fixture
def log(service, settings):
    pod = allocation.add_pod(service, Role.INFERENCE)
    program = Program(settings.HOME.path / "services" / service.uid.hex / pod.name)
    program.folder.mkdir(parents=True)
    return program.log_path


def add_copies(service, names, **fields):
    for name in names:
        stored = Service.objects.values().get(pk=service.pk)
        del stored["id"], stored["uid"]
        copy = Service.objects.create(**stored | {"name": name} | fields)
        copy.pods.create(name=name, generation=1, memory=1, address="127.0.0.2", role="inference")


def rows(page):
    return re.findall(r'id="row-([\w-]+)"', page.text)


def test_the_list_is_searched_filtered_and_paged_alike_in_page_and_api(signed_in, api, service):
    chat = service.spec_document | {
        "model": "Acme/Talker"
    }  # a temporary folder may have any digits
    add_copies(service, [f"chat-{n:02}" for n in range(60)], spec_document=chat)
    other = service.spec_document | {"model": "Acme/Embedder"}
    add_copies(service, ["finder"], status=Status.FAILED, spec_document=other)

    for query, names in {
        "search=CHAT+59": ["chat-59"],
        "search=acme/emb": ["finder"],
        "status=Failed": ["finder"],
        "status=Failed&search=bot+finder": [],
        "search=%25": [],
    }.items():
        assert rows(signed_in.get(f"{LIST}?{query}")) == names
        assert [s["name"] for s in api.get(f"/api/v1{LIST}?{query}").json()["results"]] == names
    assert "search=chat-&amp;page=2" in signed_in.get(f"{LIST}?search=chat-").text
    assert len(rows(signed_in.get(f"{LIST}?search=chat-&page=2"))) == 10
    assert "No service matches" in signed_in.get(f"{LIST}?search=%25").text
    assert api.get(f"/api/v1{LIST}?status=Sleeping").status_code == 400


def test_the_number_of_queries_does_not_grow_with_what_is_shown(signed_in, service, log):
    def counts():
        found = {}
        for url in (LIST, *TABS, *(f"/api/v1{u}" for u in (LIST, BOT, f"{BOT}revisions/"))):
            with CaptureQueriesContext(connection) as queries:
                assert signed_in.get(url).status_code == 200
            found[url] = len(queries)
        return found

    def edit(*retries):
        for number in retries:
            actions.update(Service.objects.get(name="bot"), {"router": {"max_retries": number}})

    edit(3)
    add_copies(service, "z", intent="stop")
    few = counts()
    edit(4, 5, 0)
    for role in (Role.INFERENCE, Role.ROUTER, Role.REDIS):
        allocation.add_pod(service, role)
    add_copies(service, "abcdefgh", intent="stop")
    assert counts() == few


@pytest.mark.parametrize("url", [LIST, *TABS])
def test_a_poll_draws_nothing_until_the_status_changes(signed_in, service, log, clock, url):
    page = OpenPage(signed_in, url)
    with CaptureQueriesContext(connection) as queries:
        reply = page.poll()
    assert (reply.status_code, reply.templates) == (204, [])
    assert len(queries) <= 6

    Service.objects.update(status=Status.DEGRADED, reason="A pod is down.")
    assert "A pod is down." in page.poll().text
    assert page.poll().status_code == 204


def test_progress_redraws_the_heading_and_a_pod_its_tab(signed_in, service, log, clock):
    page = OpenPage(signed_in, BOT)
    Service.objects.update(reason="Downloading: 3 of 9 GiB")
    text = page.poll().text
    assert "3 of 9 GiB" in text
    assert "#service-tab" not in text

    Pod.objects.update(status=Status.FAILED)
    assert 'node-failed" id="node-inference"' in page.poll().text


def test_new_output_and_new_events_reach_their_tabs(signed_in, service, log, clock):
    logs, events = (OpenPage(signed_in, f"{BOT}{tab}/") for tab in ("logs", "events"))
    log.write_text("Loading the weights.\n")
    service.note("Something happened.")
    assert "Loading the weights." in logs.poll().text
    assert "Something happened." in events.poll().text
    assert logs.poll().status_code == events.poll().status_code == 204


def test_the_logs_open_on_the_run_that_a_failed_pod_ended_in(signed_in, service, log):
    log.write_text("ValueError: no weights\n")
    Log(log).close_run()
    log.write_text(heading("later"))
    allocation.add_pod(service, Role.INFERENCE)
    Pod.objects.filter(name="bot-1").update(status=Status.FAILED, run=3)
    assert "no weights" in signed_in.get(f"{BOT}logs/").text
    assert "no weights" not in signed_in.get(f"{BOT}logs/?run=current").text


def test_a_version_lapses_at_its_greatest_age(clock):
    held = live.version("", "facts", max_age=5)
    clock.now += 4
    assert live.version(held, "facts", max_age=5) == held != live.version(held, "other", max_age=5)
    clock.now += 1
    assert live.version(held, "facts", max_age=5) != held == live.version(held, "facts")


def test_only_the_restart_dialog_works_out_the_fit(signed_in, service, monkeypatch):
    assert "no request fails" in signed_in.get(f"{BOT}rolling/").text
    for name in ("plan", "present_fit"):
        monkeypatch.delattr(planning, name)
    assert {signed_in.get(url).status_code for url in TABS[:-1]} == {200}


def test_the_picture_has_the_parts_that_the_spec_asks_for(signed_in, service):
    def nodes():
        return re.findall(r'id="node-(\w+)"', signed_in.get(BOT).text)

    assert nodes() == ["router", "inference", "redis"]
    actions.update(
        service, {"result_cache": {"enabled": True}, "context_cache": {"enabled": False}}
    )
    assert nodes() == ["router", "results", "inference"]


def test_events_are_bounded_paged_and_filtered(signed_in, api, service):
    for number in range(KEPT_EVENTS + 5):
        service.note(f"Event {number}.", warning=number == 300)
    assert service.events.count() == KEPT_EVENTS
    assert "Event 5." in signed_in.get(f"{BOT}events/?page=10").text
    assert signed_in.get(f"{BOT}events/?warnings=1").text.count('id="event-') == 1
    for query in ("warnings=true", "search=event+300"):
        (event,) = api.get(f"/api/v1{BOT}events/?{query}").json()["results"]
        assert event["message"] == "Event 300."


@pytest.mark.parametrize("headers", [{}, HTMX])
def test_logs_reasons_events_and_searches_stay_text(signed_in, service, log, headers):
    log.write_bytes(b"\xff" + HOSTILE.encode())
    service.note(HOSTILE)
    Service.objects.update(reason=HOSTILE)
    Pod.objects.update(reason=HOSTILE)

    for url in (LIST, *TABS):
        for query in ({}, dict.fromkeys(("search", "pod", "run", "page", "status"), HOSTILE)):
            page = signed_in.get(url, query, headers=headers).text
            assert HOSTILE not in page
            assert query or "&lt;script&gt;" in page
    assert signed_in.get(f"{BOT}logs/", headers=headers).text.count("&lt;script&gt;") == 2


def test_a_refused_action_says_why_and_changes_nothing(signed_in, service):
    assert "Set replicas to" in signed_in.post(f"{BOT}scale/", {"replicas": "60"}, follow=True).text
    assert "already has" in signed_in.post(f"{BOT}clone/", {"name": "bot"}, headers=HTMX).text
    assert Service.objects.get().spec.replicas == 1


def test_a_poll_leaves_when_the_service_or_the_session_has_gone(signed_in, service):
    page = OpenPage(signed_in, BOT)
    service.delete()
    assert page.poll()["HX-Redirect"] == LIST
    signed_in.logout()
    assert page.poll()["HX-Refresh"] == "true"
