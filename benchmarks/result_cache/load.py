"""Sends requests: many at once with wrk, or one at a time. Every reply's source is checked."""

import itertools
import re
import socket
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

import msgspec

from benchmarks.result_cache.sides import Server
from benchmarks.router_alone.__main__ import CONNECTIONS, Run
from benchmarks.router_alone.opponent import HOST
from benchmarks.router_alone.sides import CHAT_PATH
from benchmarks.router_alone.workload import NUMBER, Chat

# A side whose Redis is late once goes on to its next tier, which should not end the run.
_STRAY_SHARE = 0.02
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


class Requests:
    """Makes whole HTTP requests, none of which it has made before."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._numbers = itertools.count()

    def new(self, chat: Chat, count: int) -> list[bytes]:
        body = '{"temperature": 0, ' + chat.body.removeprefix("{")
        numbers = itertools.islice(self._numbers, count)
        return [self._request(body.replace(NUMBER, f"{number:08}").encode()) for number in numbers]

    def from_new_users(self, requests: list[bytes]) -> list[bytes]:
        """The same requests with a `user` that wrk numbers, so that no two have the same bytes."""
        user = b'{"user": "%s", ' % NUMBER.encode()
        return [self._request(user + request.partition(b"\r\n\r\n{")[2]) for request in requests]

    def _request(self, body: bytes) -> bytes:
        head = (
            f"POST {CHAT_PATH} HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: Bearer {self._key}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        return head.encode() + body


def one_by_one(server: Server, requests: Iterable[bytes], expected: str = "") -> list[float]:
    """The milliseconds that each took. The replies' heads must have the expected text."""
    times, strays = [], []
    with socket.create_connection((HOST, server.port), timeout=60) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for request in requests:
            started = time.perf_counter()
            connection.sendall(request)
            head = _read_reply(connection)
            times.append(1000 * (time.perf_counter() - started))
            if not head.startswith("HTTP/1.1 200"):
                raise SystemExit(f"{server.name} failed a request:\n{head}")
            if expected not in head:
                strays.append(head)
    if len(strays) > _STRAY_SHARE * len(times):
        raise SystemExit(f"{len(strays)} replies of {server.name} lack {expected!r}:\n{strays[0]}")
    return times


def _read_reply(connection: socket.socket) -> str:
    reply = b""
    while piece := connection.recv(2**16):
        reply += piece
        head, ended, body = reply.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if ended and (len(body) >= int(length[1]) if length else body.endswith(b"0\r\n\r\n")):
            return head.decode()
    raise SystemExit("A connection was closed before its reply.")


def many_hits(server: Server, requests: list[bytes], seconds: int, folder: Path) -> Run:
    (file := folder / "requests").write_bytes(b"\0".join(requests))
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "10s"]
    command += ["-s", str(Path(__file__).with_name("hits.lua")), f"http://{HOST}:{server.port}"]
    first_number = str(time.time_ns() // 10_000 % 10**8)
    before = server.cpu_seconds()
    output = subprocess.check_output([*command, "--", str(file), *server.hit, first_number])
    run = msgspec.json.decode(output.splitlines()[-1], type=Run)
    run.cpu_seconds = server.cpu_seconds() - before
    if run.errors >= _STRAY_SHARE * run.requests:
        raise SystemExit(f"{server.name} failed or missed {run.errors} of {run.requests} requests.")
    settle(server)
    return run


def settle(server: Server) -> None:
    """Waits for the work that it has left, which must not cost the next side."""
    before = -1.0
    while (spent := server.cpu_seconds()) - before > 0.025:
        before = spent
        time.sleep(0.15)
