"""The console's web server as it is launched, before a site that echoes."""

import contextlib
import http.client
import json
import select
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import httpx2
import pytest

from console import gate
from console.bridge import THREADS
from console.launch import web
from tests.support.waiting import free_port, listens, wait_for


@contextlib.contextmanager
def serving(name, head_seconds):
    port = free_port()
    with mock.patch.object(web, "HEAD_SECONDS", head_seconds):
        command = web.web_server("127.0.0.1", port, f"tests.support.echo_site:{name}")
    with subprocess.Popen(
        [sys.executable, "-m", *command], cwd=Path(__file__).parents[2]
    ) as server:
        try:
            wait_for(lambda: listens("127.0.0.1", port), 90)
            url = f"http://127.0.0.1:{port}"
            with httpx2.Client(base_url=url, timeout=90, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def site():
    with serving("patient", web.HEAD_SECONDS) as client:
        yield client


def begin(site, text):
    caller = socket.create_connection(("127.0.0.1", site.base_url.port), 90)
    caller.sendall(text)
    return caller


def post(length, sent):
    return b"POST /api/ HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n" % length + sent


def reply_to(caller):
    reply = http.client.HTTPResponse(caller)
    reply.begin()
    return reply.status, json.loads(reply.read())


@pytest.mark.parametrize("order", [1, -1])
def test_a_header_with_underscores_cannot_pass_for_the_proxys(site, order):
    headers = [("X-Forwarded-For", "192.0.2.1"), ("X_Forwarded_For", "198.51.100.1")][::order]
    seen = site.get("/", headers=[*headers, ("X-Forwarded-For", "192.0.2.2")]).json()
    assert seen["HTTP_X_FORWARDED_FOR"] == "192.0.2.1,192.0.2.2"
    assert seen["REMOTE_ADDR"] == "127.0.0.1"
    assert "HTTP_X_FORWARDED_PROTO" not in site.get("/", headers={"X_Forwarded_Proto": "x"}).json()


def test_other_scripts_reach_the_site_as_wsgi_spells_them(site):
    seen = site.get("/用户/?q=é", headers={"Cookie": "name=é".encode()}).json()
    assert seen["PATH_INFO"].encode("latin-1").decode() == "/用户/"
    assert seen["QUERY_STRING"] == "q=%C3%A9"
    assert seen["HTTP_COOKIE"].encode("latin-1").decode() == "name=é"


def test_stalled_bodies_take_no_thread_and_only_so_many_may_be_large(site):
    large = gate.SMALL_BODY_BYTES + 1
    with contextlib.ExitStack() as stack:
        small = [stack.enter_context(begin(site, post(2, b"{"))) for _ in range(THREADS + 1)]
        stalled = [
            stack.enter_context(begin(site, post(large + 1, bytes(large))))
            for _ in range(gate.MOST_LARGE_BODIES + 1)
        ]
        (refused,) = select.select(stalled, [], [], 90)[0]
        assert reply_to(refused)[0] == 429
        assert site.post("/", content="{}").json()["CONTENT_LENGTH"] == "2"
        for caller in {*small, *stalled} - {refused}:
            caller.sendall(b"}")
            assert reply_to(caller)[0] == 200
    wait_for(lambda: site.post("/", content=bytes(large)).is_success, 90)


def test_a_body_that_breaks_off_never_reaches_the_site(site):
    with begin(site, post(2, b"{")) as caller:
        caller.shutdown(socket.SHUT_WR)
        assert caller.recv(12) in (b"", b"HTTP/1.1 400")
    with begin(site, post(2, b"{}")) as caller:
        assert reply_to(caller)[0] == 200
    assert "1" not in site.get("/").json()["lengths"]


def test_a_stream_ends_when_its_reader_leaves_and_one_that_breaks_is_not_taken_for_whole(site):
    with site.stream("GET", "/stream") as reply:
        assert next(reply.iter_lines()) == "more"
    wait_for(lambda: site.get("/").json()["streams_closed"], 90)
    with pytest.raises(httpx2.TransportError):
        site.get("/broken")


def test_a_late_body_gets_408_and_late_headers_lose_their_connection():
    with serving("hasty", head_seconds=1) as site:
        with begin(site, b"GET / HTTP/1.1\r\nhost: local") as caller:
            assert caller.recv(1) == b""

        def refusal():
            # On a machine that stands still, even whole headers can be late.
            with begin(site, post(2, b"{")) as caller, contextlib.suppress(ConnectionError):
                return reply_to(caller)

        assert wait_for(refusal, 90) == (408, {"detail": "The body did not arrive within 0.2 s."})
