"""Past a limit comes a refusal in the caller's format, from a router whose memory is capped."""

import base64
import contextlib
import http.client
import json
import os
import select
import socket

import pytest

from router.body import MOST_BRACKETS, MOST_LEVELS, MOST_MESSAGES, MOST_SEPARATORS
from router.http.exchange import MAX_BODY_BYTES
from router.intake import MOST_PREPARING_BYTES
from tests.support.memory import capped
from tests.support.routers import CHAT, KEYS, answered_by, bearer, request
from tests.support.waiting import wait_for

MIB = 2**20
MESSAGES = "/v1/messages"


@pytest.fixture
def router(router):
    with capped(router.process.pid, 256 * MIB):  # what the fit check reserves for one
        yield router


def with_field(value):
    return b'{"messages":[{"role":"user","content":"Hi"}],"max_tokens":1,"more":%b}' % value


def nested(levels):
    return with_field(b"[" * (levels - 1) + b"1" + b"]" * (levels - 1))


def many(item, count):
    return b"[%b%b]" % ((item + b",") * (count - 1), item)


def chat_of(turns):
    return b'{"max_tokens":1,"messages":%b}' % many(b'{"role":"user","content":""}', turns)


def in_tool_call(arguments):
    call = {"id": "1", "function": {"name": "f", "arguments": arguments.decode()}}
    return json.dumps({"messages": [{"role": "assistant", "tool_calls": [call]}]}).encode()


PAST_A_LIMIT = {
    "body": (lambda: bytes(MAX_BODY_BYTES + 1), 413, "32 MiB"),
    "nesting": (lambda: nested(MOST_LEVELS + 1), 400, "128 levels"),
    "endless nesting": (lambda: nested(400_000), 400, "128 levels"),
    "messages": (lambda: chat_of(MOST_MESSAGES + 1), 413, "100,000"),
    "objects": (lambda: with_field(many(b"{}", 10_000_000)), 413, "500,000"),
    "objects in a string": (lambda: in_tool_call(many(b"{}", 10_000_000)), 413, "500,000"),
    "values": (lambda: with_field(many(b'"ab"', 6_000_000)), 413, "2,000,000"),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_past_a_limit_the_refusal_names_it_in_the_callers_format(router, limit):
    make, status, figure = PAST_A_LIMIT[limit]
    content = make()
    for path, fields in ((CHAT, {"error"}), (MESSAGES, {"type", "error"})):
        reply = router.http.post(path, content=content, headers=bearer())
        assert (reply.status_code, reply.json().keys()) == (status, fields)
        assert figure in reply.json()["error"]["message"]


def photos():
    """Four of 5 MB, as a phone takes them."""
    url = f"data:image/jpeg;base64,{base64.b64encode(os.urandom(5_000_000)).decode()}"
    parts = [{"type": "image_url", "image_url": {"url": url}}] * 4
    return json.dumps(request(CHAT, parts)).encode()


WITHIN_THE_LIMITS = {
    "nesting": lambda: nested(MOST_LEVELS),
    "objects": lambda: with_field(many(b'{"a":1}', MOST_BRACKETS - 10)),
    "values": lambda: with_field(many(b'"ab"', MOST_SEPARATORS - 20)),
    "photos": photos,
}


@pytest.mark.parametrize("limit", WITHIN_THE_LIMITS)
def test_just_within_a_limit_a_request_reaches_a_pod(router, limit):
    assert answered_by(router.http.post(CHAT, content=WITHIN_THE_LIMITS[limit](), headers=bearer()))


def test_long_headers_are_refused_in_the_callers_format(router):
    for path, fields in ((CHAT, {"error"}), (MESSAGES, {"type", "error"})):
        for size in (70_000, 1_000_000):
            reply = router.post(path, request(path, "Hi"), headers={"x-padding": "x" * size})
            assert (reply.status_code, reply.json().keys()) == (431, fields)


def test_one_tenants_unfinished_bodies_are_bounded_and_keep_no_other_out(router):
    size = 30 * MIB
    head = f"POST {CHAT} HTTP/1.1\r\nx-api-key: {KEYS['acme']}\r\ncontent-length: {size}\r\n\r\n"
    with contextlib.ExitStack() as stack:
        address = "127.0.0.1", router.config.port
        waiting = {stack.enter_context(socket.create_connection(address, 60)) for _ in range(12)}
        for caller in waiting:
            caller.sendall(head.encode() + bytes(size - 1))
        while len(waiting) > MOST_PREPARING_BYTES // size:
            refused = select.select(waiting, [], [], 60)[0][0]
            reply = http.client.HTTPResponse(refused)
            reply.begin()
            assert (reply.status, reply.headers["retry-after"]) == (429, "5")
            waiting.remove(refused)
        router.chat("Hi", "zenith")
    long = with_field(b'"%b"' % (b"x" * 10 * MIB))
    wait_for(lambda: router.http.post(CHAT, content=long, headers=bearer()).is_success, 60)
