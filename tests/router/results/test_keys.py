import json
import time

import pytest

from tests.support.results import chat_text, is_hit, question, status
from tests.support.routers import CHAT, bearer, fresh_text

MESSAGES, COMPLETIONS = "/v1/messages", "/v1/completions"


def tool(name="weather", properties=("city", "unit")):
    schema = {"type": "object", "properties": {each: {"type": "string"} for each in properties}}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def with_image(body, data):
    parts = [
        {"type": "text", "text": body["messages"][-1]["content"]},
        {"type": "image_url", "image_url": {"url": data}},
    ]
    return body | {"messages": [*body["messages"][:-1], {"role": "user", "content": parts}]}


def set_mode(cached, match):
    cached.set(match=match, embedder_url=cached.pod.url, similarity=0.5)


@pytest.mark.parametrize("path", [CHAT, COMPLETIONS, MESSAGES])
def test_a_repeated_request_is_answered_without_the_model(cached, path):
    text = fresh_text(24)
    first, second, third = (cached.ask(question(text, path), path) for _ in range(3))
    key = status(first)["key"]
    assert status(first) == {"fwd": "miss", "key": key, "stored": True}
    assert "X-Keepwarm-Pod" in first.headers
    for hit in (second, third):
        assert status(hit).items() >= {"hit": True, "key": key, "detail": "memory"}.items()
        assert 0 < int(status(hit)["ttl"]) + int(hit.headers["Age"]) <= 3600
        assert "X-Keepwarm-Pod" not in hit.headers
        assert hit.content == first.content
    assert len(cached.calls(text)) == 1


@pytest.mark.parametrize("match", ["exact", "normalized", "semantic"])
def test_a_request_that_differs_in_any_one_thing_misses(cached, match):
    set_mode(cached, match)
    system, user = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}
    base = question(tools=[tool()]) | {"messages": [system, user]}
    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    changes = [
        {"messages": [system | {"content": "Be thorough."}, user]},
        {"messages": [system, *earlier, user]},
        {"tools": [tool("forecast")]},
        {"tools": [tool(properties=("unit", "city"))]},  # which the model is shown in that order
        {"tool_choice": "required"},
        {"response_format": {"type": "json_object"}},
        {"top_k": 5},
        {"n": 2},
        {"max_tokens": 63},
        {"chat_template_kwargs": {"enable_thinking": False}},
        {"cache_salt": "one of the tenant's own users"},
        {"never_heard_of": 1},
        {"never_heard_of": True},
    ]
    images = [with_image(base, f"data:image/png;base64,{data}") for data in ("AAAA", "AAAB")]
    bodies = [base, *(base | change for change in changes), *images]
    assert [is_hit(cached.ask(body)) for body in bodies] == [False] * len(bodies)
    assert [is_hit(cached.ask(body)) for body in bodies] == [True] * len(bodies)


def test_the_same_request_spelt_otherwise_hits_on_another_replica(cached):
    body = question(f"{fresh_text(8)} é", tools=[tool()])
    first = cached.ask(body)
    other = cached.routers[1]
    assert status(cached.wait_until_shared(body, other))["detail"] == "redis"

    (message,), function = body["messages"], dict(reversed(tool()["function"].items()))
    respelt = {
        "user": "someone",
        "tools": [{"function": function, "type": "function"}],
        "temperature": 0.0,
        "max_tokens": 64,
        "model": "tests/tiny",
        "messages": [dict(reversed(message.items()))],
    }
    reply = other.http.post(CHAT, content=json.dumps(respelt, indent=3), headers=bearer())
    assert is_hit(reply)
    assert reply.content == first.content


def test_tenants_share_nothing(cached):
    body = question()
    replies = [cached.ask(body, tenant=tenant) for tenant in ("acme",) * 3 + ("zenith",) * 2]
    assert list(map(is_hit, replies)) == [False, True, True, False, True]
    assert replies[-1].content != replies[0].content
    assert status(replies[-1])["key"] != status(replies[0])["key"]


@pytest.mark.parametrize(
    ("path", "fields", "is_cached"),
    [
        (CHAT, {"temperature": 0.7}, False),
        (CHAT, {"temperature": None}, False),
        (CHAT, {"temperature": 0.7, "seed": 0}, True),
        (CHAT, {"temperature": 0.7, "seed": -1}, False),
        (MESSAGES, {"temperature": 0.7, "seed": 1}, False),
        ("/v1/responses", {}, False),
    ],
)
def test_only_a_deterministic_request_is_cached(cached, path, fields, is_cached):
    body = question(path=path, **fields)
    cached.ask(body, path)
    assert status(cached.ask(body, path)).get("fwd") == (None if is_cached else "bypass")


def test_sampled_requests_are_cached_for_their_own_time_once_the_service_opts_in(cached):
    cached.set(sampled_ttl_seconds=60)
    body = question(temperature=1)
    cached.ask(body)
    assert int(status(cached.ask(body))["ttl"]) <= 60
    cached.set(sampled_ttl_seconds=0)
    assert not is_hit(cached.ask(body))


def test_a_request_that_points_to_remote_media_is_never_cached(cached):
    cached.router.push(media_domains=("images.test",))
    body = with_image(question(), "https://images.test/today.png")
    replies = [cached.ask(body) for _ in range(2)]
    cached.router.push(media_domains=())
    assert [status(r) for r in replies] == [{"fwd": "bypass", "detail": "remote-media"}] * 2


def test_a_hit_does_not_renew_the_time_to_live(cached):
    cached.set(ttl_seconds=2)
    body = question()
    began, first = time.time(), cached.ask(body)
    answered_at = time.time()
    while True:
        asked_at, reply = time.time(), cached.ask(body)
        if not is_hit(reply):
            break
        assert asked_at < answered_at + 2
        time.sleep(0.25)
    assert status(first)["stored"]
    assert time.time() > began + 2


def test_clients_steer_with_cache_control(cached):
    body = question()
    assert "stored" not in status(cached.ask(body, cache_control="no-store"))
    cached.pod.set(text="The first.")
    assert not is_hit(cached.ask(body))
    assert is_hit(cached.ask(body, cache_control="max-age=600, no-store"))
    cached.pod.set(text="The second.")
    assert status(cached.ask(body, cache_control="No-Cache"))["fwd"] == "request"
    assert chat_text(cached.ask(body)) == "The second."
    time.sleep(1.05)
    assert int(cached.ask(body).headers["Age"]) >= 1
    assert not is_hit(cached.ask(body, cache_control="max-age=1"))
    assert not is_hit(cached.ask(body, cache_control="max-age=0"))


@pytest.mark.parametrize(
    ("headers", "cause"),
    [({"cache_control": "max-age=soon"}, "max-age"), ({"x_keepwarm_cache_tags": "<b>"}, "tags")],
)
def test_a_header_that_cannot_be_followed_is_refused(cached, headers, cause):
    reply = cached.ask(question(), **headers)
    assert reply.status_code == 400
    assert cause in reply.json()["error"]["message"]


@pytest.mark.parametrize("match", ["exact", "normalized", "semantic"])
@pytest.mark.parametrize("body", [{}, {"messages": 1}, {"messages": [1]}, {"messages": [{}]}])
def test_a_malformed_request_gets_the_engines_own_answer(cached, match, body):
    set_mode(cached, match)
    cached.set(image_distance=8)
    body = body | {"temperature": 0, "tools": [None], "stream_options": None}
    direct = cached.pod.http.post(CHAT, json=body)
    assert cached.ask(body).status_code == direct.status_code < 500
