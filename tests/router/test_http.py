"""The HTTP that the router speaks to clients, byte by byte, around a small handler."""

import asyncio
import contextlib
import http.client
import socket
import threading
import tracemalloc

import pytest
import uvloop

from router.errors import OPENAI, Refusal
from router.http.exchange import MAX_BODY_BYTES
from router.http.listener import Listener
from router.http.requests import MAX_HEAD_BYTES, MAX_PIPELINED
from router.upstream import Upstream
from tests.support.waiting import free_port, listens, wait_for

HOST = "127.0.0.1"
FLOOD_BYTES = 96 * 2**20  # more than the kernel's buffers hold


class Server:
    def __init__(self, patience=60):
        self.port = free_port()
        self.begun, self.cancelled = [], []
        self.go_on = asyncio.Event()
        self.loop = uvloop.new_event_loop()
        self.listener = Listener(self.answer, patience)
        self._thread = threading.Thread(target=self.loop.run_forever)
        self._thread.start()
        self.run(self.listener.open(socket.create_server((HOST, self.port)))).result()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def release(self):
        self.loop.call_soon_threadsafe(self.go_on.set)

    def close(self):
        self.run(self.listener.close(0)).result()
        self.run(asyncio.sleep(0.01)).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()

    def connect(self, sent=b""):
        caller = socket.create_connection((HOST, self.port), timeout=30)
        caller.sendall(sent)
        return Client(caller)

    async def answer(self, exchange):
        self.begun.append(exchange.path)
        try:
            if exchange.path == "/refuse":
                raise Refusal(401, "No.")
            body = await exchange.read_body()
            if exchange.path == "/wait":
                await self.go_on.wait()
            if exchange.path == "/crash":
                raise KeyError("a secret")
            if exchange.path == "/relay":
                await self._relay(exchange, body.decode())
            else:
                key = exchange.headers.get(b"x-api-key", b"")
                exchange.respond(200, [], exchange.path.encode() + body + key)
        except Refusal as refusal:
            exchange.refuse(refusal, OPENAI)
        except asyncio.CancelledError:
            self.cancelled.append(exchange.path)
            raise

    async def _relay(self, exchange, url):
        upstream = Upstream(url, "")
        reply = await upstream.send("GET", "/")
        try:
            exchange.begin_stream(200, [], reply.transport)
            await reply.forward(exchange.write)
            exchange.end_stream()
        finally:
            reply.transport.abort()


class Client:
    def __init__(self, caller):
        self.socket = caller
        self.send = caller.sendall
        self.file = caller.makefile("rb")

    def head(self):
        status = int(self.file.readline().split()[1])
        return status, http.client.parse_headers(self.file)

    def reply(self):
        status, headers = self.head()
        return status, self.file.read(int(headers["content-length"]))

    def is_closed(self):
        with contextlib.suppress(ConnectionResetError):
            return self.file.read() == b""
        return True

    def leave(self):
        self.file.close()
        self.socket.close()


class Flood:
    """A pod that sends as fast as it is let."""

    def __init__(self, size):
        self._listener = socket.create_server((HOST, 0))
        self.url = f"http://{HOST}:{self._listener.getsockname()[1]}".encode()
        self.stalled, self.cut_off = threading.Event(), threading.Event()
        threading.Thread(target=self._send, args=(size,), daemon=True).start()

    def _send(self, size):
        with self._listener, self._listener.accept()[0] as connection:
            connection.recv(1000)
            connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n" % size)
            connection.settimeout(0.3)
            while size:
                try:
                    size -= connection.send(b"x" * min(size, 2**18))
                except TimeoutError:
                    self.stalled.set()
                except ConnectionError:
                    self.cut_off.set()
                    return


def post(path, body=b"", *headers, version="1.1"):
    lines = [f"POST {path} HTTP/{version}", "host: x", f"content-length: {len(body)}", *headers]
    return "\r\n".join([*lines, "\r\n"]).encode() + body


def chunked(path):
    return f"POST {path} HTTP/1.1\r\nhost: x\r\ntransfer-encoding: chunked\r\n\r\n".encode()


@pytest.fixture
def server():
    with contextlib.closing(Server()) as server:
        yield server


@pytest.fixture
def impatient():
    with contextlib.closing(Server(patience=3)) as server:
        yield server


def test_a_connection_is_kept_until_its_client_says_otherwise_and_forgets_each_key(server):
    client = server.connect(post("/a?query", b"1", "X-Api-Key: key "))
    assert client.reply() == (200, b"/a1key")
    client.send(post("http://x/b", b"2", "connection: close"))
    assert client.reply() == (200, b"/b2")
    assert client.is_closed()


def test_a_request_may_come_a_byte_at_a_time(server):
    client = server.connect()
    client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in post("/slow", b"body", "x-api-key: key"):
        client.send(bytes([byte]))
        server.run(asyncio.sleep(0.001)).result()
    assert client.reply() == (200, b"/slowbodykey")


def test_pipelined_requests_are_answered_in_their_order(server):
    large = b"x" * 2**20
    client = server.connect(post("/wait") + post("/refuse", b"1") + post("/b", b"2"))
    sending = threading.Thread(target=client.send, args=(post("/c", large) + post("/d"),))
    sending.start()
    wait_for(lambda: server.begun == ["/wait"])
    server.release()
    assert [client.reply()[0] for _ in range(2)] == [200, 401]
    assert [client.reply()[1] for _ in range(3)] == [b"/b2", b"/c" + large, b"/d"]
    sending.join()


def test_a_pipeline_is_bounded_in_number_and_in_bytes(server):
    client = server.connect(post("/a") * (MAX_PIPELINED + 5))
    assert [client.reply()[0] for _ in range(MAX_PIPELINED + 1)] == [200] * MAX_PIPELINED + [429]
    assert client.is_closed()
    client = server.connect(post("/wait"))
    client.socket.settimeout(1)
    with pytest.raises(TimeoutError):
        client.send(post("/a", bytes(FLOOD_BYTES // 8)) * 8)


def test_a_client_that_does_not_read_its_reply_cannot_park_a_body_meanwhile(server):
    large = bytes(MAX_BODY_BYTES)
    client = server.connect(post("/a", large))
    assert client.socket.recv(1, socket.MSG_PEEK)
    client.socket.settimeout(1)
    with pytest.raises(TimeoutError):
        client.send(post("/b", large))


def test_a_body_in_tiny_chunks_takes_little_more_memory_than_its_size(server):
    sent = chunked("/a") + b"2\r\nab\r\n" * 200_000 + b"0\r\n\r\n"
    tracemalloc.start()
    try:
        assert len(server.connect(sent).reply()[1]) == 400_002
        assert tracemalloc.get_traced_memory()[1] < 5 * 2**20
    finally:
        tracemalloc.stop()


def test_a_chunked_body_is_joined_and_its_trailer_is_nobodys_header(server):
    body = b"2\r\nab\r\n1;note=x\r\nc\r\n0\r\nx-api-key: key\r\n\r\n"
    client = server.connect(chunked("/a") + body + post("/b"))
    assert [client.reply(), client.reply()] == [(200, b"/aabc"), (200, b"/b")]


def test_a_client_that_asks_first_is_told_to_continue_or_refused_without_its_body(server):
    client = server.connect(post("/a", b"body", "Expect: 100-Continue")[:-4])
    assert client.head()[0] == 100
    client.send(b"body")
    assert client.reply() == (200, b"/abody")
    client.send(post("/refuse", b"body", "Expect: 100-continue")[:-4])
    status, headers = client.head()
    assert (status, headers["connection"]) == (401, "close")


def test_a_refusal_reaches_a_client_that_sends_all_before_it_reads(server):
    client = server.connect(post("/refuse", bytes(FLOOD_BYTES // 4)) + post("/unseen"))
    assert client.reply()[0] == 401
    assert client.is_closed()
    assert server.begun == ["/refuse"]


def test_the_reply_to_head_has_no_body(server):
    client = server.connect(b"HEAD /a HTTP/1.1\r\nhost: x\r\n\r\n" + post("/b"))
    status, headers = client.head()
    assert (status, headers["content-length"], headers["date"][-3:]) == (200, "2", "GMT")
    assert client.reply() == (200, b"/b")


def test_an_http_1_0_client_gets_a_stream_without_chunks(server):
    client = server.connect(post("/relay", Flood(5).url, "connection: keep-alive", version="1.0"))
    assert "transfer-encoding" not in client.head()[1]
    assert client.file.read() == b"xxxxx"


def test_an_offer_of_http_2_is_ignored_and_the_body_is_still_read(server):
    offer = "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AA"
    client = server.connect(post("/a", b"body", *offer, "x-api-key: key") * 2)
    assert [client.reply(), client.reply()] == [(200, b"/abodykey")] * 2


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        pytest.param(b"Hello there\r\n\r\n", 400, id="not HTTP"),
        pytest.param(
            post("/a", b"0\r\n\r\n", "transfer-encoding: chunked"), 400, id="two framings"
        ),
        pytest.param(post("/a", b"1", "content-length: 2"), 400, id="two lengths"),
        pytest.param(chunked("/a") + b"many\r\n", 400, id="bad chunk"),
        pytest.param(b"CONNECT x:1 HTTP/1.1\r\nhost: x\r\n\r\n", 405, id="tunnel"),
        pytest.param(
            b"CONNECT x:1 HTTP/1.1\r\nconnection: upgrade\r\nupgrade: h2c\r\n\r\n", 405, id="both"
        ),
        pytest.param(post("/a", b"", "a: " + "x" * MAX_HEAD_BYTES), 431, id="long head"),
        pytest.param(b"GET / HTTP/1.1\r\na: " + b"x" * 2**20, 431, id="endless head"),
        pytest.param(chunked("/a") + b"0\r\na: " + b"x" * 2**20, 431, id="endless trailer"),
        pytest.param(post("/a").replace(b": 0", b": %d" % (MAX_BODY_BYTES + 1)), 413, id="large"),
    ],
)
def test_a_bad_request_gets_an_error_after_the_good_one_before_it(server, sent, status):
    client = server.connect(post("/good") + sent)
    assert client.reply() == (200, b"/good")
    given, body = client.reply()
    assert (given, b'"message"' in body) == (status, True)
    assert client.is_closed()


def test_a_fault_in_the_router_is_logged_and_answered_without_its_details(server, caplog):
    client = server.connect(post("/crash") + post("/a"))
    status, body = client.reply()
    assert (status, b"secret" in body, "secret" in caplog.text) == (500, False, True)
    assert client.reply() == (200, b"/a")


def test_a_client_that_leaves_cancels_its_request_and_those_behind_it(server):
    client = server.connect(post("/wait") + post("/never"))
    wait_for(lambda: server.begun)
    client.leave()
    wait_for(lambda: server.cancelled == ["/wait"])
    assert server.begun == ["/wait"]


def test_an_idle_client_is_dropped_but_not_one_that_waits_for_its_answer(impatient):
    waiting = impatient.connect(post("/wait"))
    silent, served = impatient.connect(), impatient.connect(post("/a"))
    assert served.reply()[0] == 200
    assert silent.is_closed()
    assert served.is_closed()
    assert impatient.connect().is_closed()
    impatient.release()
    assert waiting.reply()[0] == 200


def test_a_head_that_trickles_is_dropped_while_a_body_may_as_long_as_it_moves(impatient):
    head = impatient.connect(b"GET / HTTP/1.1\r\na: ")
    body = impatient.connect(chunked("/a"))

    def is_dropped():
        body.send(b"1\r\nx\r\n")
        try:
            head.send(b"x")
        except ConnectionError:
            return True

    wait_for(is_dropped)
    body.send(b"0\r\n\r\n")
    assert body.reply()[0] == 200
    assert impatient.connect(post("/a", b"body")[:-1]).reply()[0] == 408


def test_a_slow_reader_holds_the_pod_back_and_loses_nothing(server):
    pod = Flood(FLOOD_BYTES)
    client = server.connect(post("/relay", pod.url))
    assert pod.stalled.wait(30)
    reply = http.client.HTTPResponse(client.socket)
    reply.begin()
    assert reply.read().count(b"x") == FLOOD_BYTES


def test_a_client_that_stops_reading_is_dropped_and_its_pod_freed(impatient):
    pod = Flood(FLOOD_BYTES)
    client = impatient.connect(post("/relay", pod.url))
    assert pod.cut_off.wait(30)
    assert len(client.file.read()) < FLOOD_BYTES


def test_a_drain_finishes_running_requests_and_closes_idle_connections(server):
    idle, running = server.connect(post("/a")), server.connect(post("/wait"))
    assert idle.reply()[0] == 200
    wait_for(lambda: "/wait" in server.begun)
    drain = server.run(server.listener.drain(600))
    assert idle.is_closed()
    assert not listens(HOST, server.port)
    assert not drain.done()
    server.release()
    status, headers = running.head()
    assert (status, headers["connection"]) == (200, "close")
    drain.result(30)
