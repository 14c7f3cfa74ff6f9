"""The playground and the inspector, with a real router and stand-in pods behind the console."""

import html
import json
from typing import get_args, get_type_hints

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from deployments import actions, allocation
from deployments.models import Pod, Role, Service, Status
from deployments.prompts import advice, examples
from router.insight.config import Comparison
from tests.standin.engine import ANSWER
from tests.standin.model import BLOCK, write_embedder, write_model
from tests.standin.pods import SECRET, StandinPod
from tests.support.places import ApiClient
from tests.support.redis_server import RedisServer
from tests.support.routers import Router, fresh_text
from tests.support.waiting import free_port, wait_for

PAGE = "/workspaces/default/services/bot/"
API = f"/api/v1{PAGE}"
EXAMPLES = examples.for_model(chats=True)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prompts")
    with RedisServer() as redis:
        pod = StandinPod("only", write_model(folder / "model"), redis.url).launch()
        try:
            with Router(folder, [pod.wait().config]) as router:
                yield pod, router
        finally:
            pod.kill()


@pytest.fixture
def pod(started, service, monkeypatch):
    pod, router = started
    for role in (Role.INFERENCE, Role.ROUTER):
        allocation.add_pod(service, role)
    service.pods.update(status=Status.RUNNING)
    monkeypatch.setattr(Pod, "url", router.admin_url)
    monkeypatch.setattr(Service, "secret", SECRET)
    yield pod
    pod.reset()
    wait_for(router.wait().idle, seconds=60)


def ask(api, text="Hi", **fields):
    chat = {"messages": [{"role": "user", "content": text}], **fields}
    accept = {"Accept": "text/event-stream"}
    return api.post(f"{API}playground/", chat, content_type="application/json", headers=accept)


def events(reply):
    assert reply["Content-Type"] == "text/event-stream"
    frames = [frame.decode().split("\n") for frame in reply if frame.startswith(b"event")]
    return [(name.split()[1], json.loads(data.removeprefix("data:"))) for name, data, *_ in frames]


def inspect(api, first, second):
    return api.send("post", f"{API}inspect/", {"first": first, "second": second})


def test_a_turn_streams_its_text_and_how_it_was_served(pod, api):
    told = events(ask(api, temperature=0.5))
    names = [name for name, _ in told]
    assert (names[:2], set(names[2:-1]), names[-1]) == (["choice", "first_token"], {"text"}, "done")
    assert "".join(data["text"] for _, data in told[2:-1]) == ANSWER
    choice, done = told[0][1], told[-1][1]
    assert choice["pod"] == choice["offers"][0]["pod"] == "only"
    assert (done["finish_reason"], done["answer_tokens"]) == ("stop", len(told) - 3)
    sent = json.loads(pod.requests()[-1]["body"])
    assert (sent["temperature"], sent["max_tokens"]) == (0.5, 256)


def test_each_user_is_a_tenant_of_their_own(pod, api, member):
    other = member("admin")
    other.username = "管理员"
    other.save()
    text = fresh_text(2 * BLOCK)
    cached = [
        events(ask(who, text))[-1][1]["cached_tokens"] for who in (api, api, ApiClient(other))
    ]
    assert cached == [0, 2 * BLOCK, 0]


def test_an_answer_that_fails_ends_with_the_reason(pod, api):
    name, data = events(ask(api, max_tokens=9000))[-1]
    assert (name, "maximum context length" in data["detail"]) == ("error", True)
    pod.set(cut_after_events=3)
    assert [name for name, _ in events(ask(api))][-2:] == ["text", "error"]


def test_a_router_that_is_gone_is_named(pod, api, monkeypatch):
    monkeypatch.setattr(Pod, "url", f"http://127.0.0.1:{free_port()}")
    assert "router does not answer" in events(ask(api))[-1][1]["detail"]
    assert "router does not answer" in inspect(api, "a", "b").json()["detail"]


@pytest.mark.django_db(transaction=True)  # closing a reply closes a connection in a transaction
def test_open_streams_are_bounded_and_give_their_seats_back(pod, api, member, workspace):
    second, third = ApiClient(member("admin")), member("outsider")
    workspace.memberships.create(user=third, role="developer")
    third = ApiClient(third)
    replies = [ask(who) for who in (api, api, api, second, second, third)]
    try:
        assert [reply.status_code for reply in replies] == [200, 200, 429, 200, 200, 429]
        assert replies[-1]["Retry-After"] == "1"
        replies[0].close()
        assert events(ask(third))[-1][0] == "done"
    finally:
        for reply in replies:
            reply.close()


@pytest.mark.parametrize(
    "fields",
    [{"temperature": 3}, {"max_tokens": 0}, {"messages": []}, {"messages": [None]}, {"n": 9}],
)
def test_a_bad_chat_is_refused_by_field(service, api, fields):
    reply = ask(api, **fields)
    assert (reply.status_code, reply.json().keys()) == (400, fields.keys())


def test_a_viewer_may_inspect_but_not_chat(pod, member, client):
    viewer = member("viewer")
    assert ask(ApiClient(viewer)).status_code == 403
    assert inspect(ApiClient(viewer), "a", "b").status_code == 200
    client.force_login(viewer)
    assert "is for developers" in client.get(f"{PAGE}playground/").text
    assert 'id="verdict"' in client.post(f"{PAGE}inspector/", {"first": "a", "second": "b"}).text


@pytest.mark.parametrize(
    ("name", "cause"), [("timestamp", "timestamp"), ("tools", "tool_order"), ("turn", "continues")]
)
def test_each_example_shows_what_it_is_named_for(pod, api, signed_in, name, cause):
    found = inspect(api, *EXAMPLES[name][1:]).json()
    assert found["cause"] == cause
    assert (found["stranded_tokens"] > found["reusable_tokens"]) == (name != "turn")
    assert found["reusable_tokens"] + found["computed_tokens"] == found["second_tokens"]
    assert found["advice"] in html.unescape(signed_in.get(f"{PAGE}inspector/?example={name}").text)


def test_the_reusable_tokens_are_those_that_the_engine_then_finds(pod, api):
    shared = fresh_text(3 * BLOCK)
    first, second = f"{shared} one", f"{shared} two"
    body = {"model": "another", "messages": [{"role": "user", "content": second}]}
    found = inspect(api, first, body).json()
    done = [events(ask(api, text))[-1][1] for text in (first, second)][-1]
    assert found["second_tokens"] == done["prompt_tokens"]
    assert found["reusable_tokens"] == done["cached_tokens"] > 0


def test_every_cause_has_advice():
    assert set(advice.CAUSES) == set(get_args(get_type_hints(Comparison)["cause"]))


def test_a_bad_paste_is_refused_beside_its_field_and_kept(pod, api, signed_in):
    assert inspect(api, {"prompt": "a"}, {"input": "a"}).json().keys() == {"second"}
    assert inspect(api, {"messages": [7]}, "a").json().keys() == {"first"}
    page = signed_in.post(f"{PAGE}inspector/", {"first": "<b>Mine</b>", "second": '{"a": '}).text
    assert "Line 1, column" in page.partition('id="about-field-second"')[2]
    assert "&lt;b&gt;Mine&lt;/b&gt;</textarea>" in page


def test_nothing_pasted_or_said_is_stored_or_logged(pod, api, signed_in, caplog, capfd):
    caplog.set_level("DEBUG")
    with CaptureQueriesContext(connection) as queries:
        page = signed_in.post(
            f"{PAGE}inspector/", {"first": "<i>Private 1", "second": "<i>Private 2"}
        )
        events(ask(api, "Private 3"))
    assert ("&lt;i&gt;Private " in page.text, "<i>Private" in page.text) == (True, False)
    assert "Private" not in f"{queries.captured_queries} {caplog.text} {capfd.readouterr()}"


def test_a_stopped_service_says_what_to_do(service, api, signed_in):
    actions.stop(service)
    for reply in (ask(api), inspect(api, "a", "b")):
        assert (reply.status_code, "Start it first" in reply.json()["detail"]) == (409, True)
    for tab in ("playground", "inspector"):
        assert "Start it with the button above" in signed_in.get(f"{PAGE}{tab}/").text


def test_an_embedding_model_has_neither_chat_nor_prefixes(workspace, model, api, signed_in):
    write_embedder(model)
    actions.deploy(workspace, {"name": "bot", "model": model})
    for reply in (ask(api), inspect(api, "a", "b")):
        assert (reply.status_code, "into vectors" in reply.json()["detail"]) == (409, True)
    assert "/v1/embeddings" in signed_in.get(f"{PAGE}playground/").text
    assert "<textarea" not in signed_in.get(f"{PAGE}inspector/").text


@pytest.mark.parametrize("tab", ["playground", "inspector"])
def test_a_tabs_queries_do_not_grow_with_its_pods(pod, service, signed_in, tab):
    def count():
        with CaptureQueriesContext(connection) as queries:
            assert signed_in.get(f"{PAGE}{tab}/").status_code == 200
        return len(queries)

    count()
    few = count()
    allocation.add_pod(service, Role.ROUTER)
    service.pods.update(status=Status.RUNNING)
    assert count() == few
