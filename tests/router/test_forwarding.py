import json

import pytest

from router.http.exchange import MAX_BODY_BYTES
from tests.standin.replies import FORMS
from tests.support.routers import (
    CHAT,
    KEYS,
    answered_by,
    bearer,
    cached_tokens,
    fresh_text,
    request,
)

PIXEL = "data:image/png;base64,AAAA"


def received(pods, reply):
    return next(pod for pod in pods if pod.name == answered_by(reply)).requests()[-1]


def received_body(pods, reply):
    return json.loads(received(pods, reply)["body"])


@pytest.mark.parametrize("path", FORMS)
def test_nested_and_unknown_fields_arrive_unchanged(router, pods, path):
    schema = {"z": {"uuid": "kept", "priority": 1}, "a": {"image_url": "https://kept.example"}}
    function = {"name": "f", "strict": True, "parameters": {"properties": schema}, "new": None}
    sent = request(
        path,
        'naïve 你好 🙂 "\\\x00\u2028',
        model="support-bot",
        store=False,
        tools=[{"type": "function", "function": function}],
        never_heard_of={"big": 2**80 + 1, "small": 1e-320, "whole": 1.0, "list": [[], {}, None]},
    )
    arrived = received_body(pods, router.post(path, sent))
    del arrived["cache_salt"]
    assert json.dumps(arrived) == json.dumps(sent)


@pytest.mark.parametrize("path", FORMS)
def test_fields_and_headers_that_reach_the_caches_are_removed(router, pods, path):
    removed = {
        "kv_transfer_params": {"prompt_token_ids": [1, 2]},
        "ec_transfer_params": {"a": 1},
        "vllm_xargs": {"kv_transfer_params": "x"},
        "priority": -5,
        "request_id": "another-callers",
        "session_id": "another-callers",
        "chat_template": "{{ 1 }}",
    }
    options = {"chat_template": "{{ 1 }}", "enable_thinking": False}
    body = request(path, "Hello", chat_template_kwargs=options, **removed)
    headers = {"X-Vllm-Priority": "-5", "X-Request-Id": "r", "x-api-key": KEYS["acme"]}
    reply = router.post(f"{path}?priority=-5", body, headers=headers).raise_for_status()

    arrived = received(pods, reply)
    assert not removed.keys() & json.loads(arrived["body"]).keys()
    assert json.loads(arrived["body"])["chat_template_kwargs"] == {"enable_thinking": False}
    assert set(arrived["headers"]) == {"host", "authorization", "content-type", "content-length"}
    assert KEYS["acme"] not in json.dumps(arrived)
    assert arrived["query"] == ""


def test_a_repeated_or_escaped_key_cannot_bring_a_field_back(router, pods):
    raw = (
        '{"cache_salt":"mine","messages":[{"role":"user","content":[{"type":"image_url",'
        '"image_url":{"url":"https://hidden.example/"}}],"content":"Hello"}],"max_tokens":1,'
        '"priority":1,"pri\\u006frity":2,"cache\\u005fsalt":"mine"}'
    )
    reply = router.http.post(CHAT, content=raw, headers=bearer()).raise_for_status()
    arrived = received(pods, reply)["body"]
    assert arrived.count("cache") == 1
    assert not any(word in arrived for word in ("mine", "rity", "hidden"))


def test_a_media_uuid_is_removed_at_any_depth(router, pods):
    def image():
        return {"type": "image_url", "image_url": {"url": PIXEL}, "uuid": "another-callers"}

    result = {"type": "tool_result", "tool_use_id": "1", "content": [image()]}
    output = {"type": "function_call_output", "call_id": "1", "output": [image()]}
    for path, content in (
        (CHAT, [image()]),
        ("/v1/messages", [result]),
        ("/v1/responses", [{"role": "user", "content": [image()]}, output]),
    ):
        arrived = received(pods, router.post(path, request(path, content)))["body"]
        assert PIXEL in arrived
        assert "uuid" not in arrived


def media_requests(url):
    image = {"type": "image", "source": {"type": "url", "url": url}}
    parts = [{"image_url": url}, {"type": "input_image", "image_url": url}]
    parts += [
        {"type": kind, kind: {"url": url}} for kind in ("image_url", "audio_url", "video_url")
    ]
    for part in parts:
        yield CHAT, request(CHAT, [part])
    yield "/tokenize", request(CHAT, parts[:1])
    yield "/v1/responses", {"input": [{"role": "user", "content": parts[1:2]}]}
    for path in ("/v1/messages", "/v1/messages/count_tokens"):
        yield path, request(path, [image])
        yield path, request(path, [{"type": "tool_result", "content": [image]}])


def test_remote_media_is_taken_only_from_the_listed_domains(router):
    def statuses(url):
        return {router.post(path, body).status_code for path, body in media_requests(url)}

    assert statuses("https://media.example/a.png") == {400}
    assert statuses(PIXEL) == {200}
    router.push(media_domains=("media.example",))
    assert statuses("https://Media.example:8443/a.png") == {200}
    for url in (
        "https://other.example/media.example",
        "https://media.example.other.example/",
        "https://media.example@other.example/",
        "https://media.example\\@other.example/",
        "https://media.example:1@other.example/",
        "file:///a.png",
        " https://other.example/",
    ):
        assert statuses(url) == {400}, url


def test_responses_are_never_stored_or_looked_up(router, pods):
    path = "/v1/responses"
    assert not received_body(pods, router.post(path, request(path, "Hi", store=True)))["store"]
    for field in ({"previous_response_id": "resp_1"}, {"background": True}):
        refused = router.post(path, request(path, "Hi", **field))
        assert refused.status_code == 400
        assert "not stored" in refused.json()["error"]["message"]


def test_tenants_share_no_cache_entry_even_with_each_others_salt(router, pods):
    router.push(pods=router.snapshot.pods[:1])
    text = fresh_text(600)
    salt_of_acme = received_body(pods, router.chat(text, "acme"))["cache_salt"]
    assert cached_tokens(router.chat(text, "zenith")) == 0
    assert cached_tokens(router.chat(text, "zenith", cache_salt=salt_of_acme)) == 0
    assert cached_tokens(router.chat(text, "acme", cache_salt="one user")) == 0
    assert cached_tokens(router.chat(text, "acme", cache_salt="one user")) == 512
    assert cached_tokens(router.chat(text, "acme")) == 512


@pytest.mark.parametrize(
    "raw", [b"", b"[]", b'{"a":', b'{"a":"\xff"}', b'{"cache_salt":5}', b'{"a":' * 5000]
)
def test_a_body_that_cannot_be_read_gets_a_clear_error(router, raw):
    reply = router.http.post(CHAT, content=raw, headers=bearer())
    assert reply.status_code == 400
    assert "must be" in reply.json()["error"]["message"]


@pytest.mark.parametrize(
    "messages", [None, 5, [], [5], [{}], [{"role": "user", "content": [None]}], {"role": "user"}]
)
def test_a_request_whose_tokens_cannot_be_predicted_is_left_to_the_pod(router, messages):
    for path in (CHAT, "/v1/messages"):
        assert answered_by(router.post(path, {"messages": messages, "max_tokens": 1}))
    assert answered_by(router.post("/v1/responses", {"input": messages}))
    assert answered_by(router.post("/v1/completions", {"prompt": messages}))


def test_a_million_tokens_are_admitted_but_not_a_body_beyond_the_limit(router):
    reply = router.chat(fresh_text(1_000_000))
    assert reply.json()["usage"]["prompt_tokens"] > 1_000_000
    too_much = b" " * (MAX_BODY_BYTES + 1)
    for content in (too_much, iter([too_much])):
        assert router.http.post(CHAT, content=content, headers=bearer()).status_code == 413
