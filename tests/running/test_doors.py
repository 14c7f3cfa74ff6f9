"""Every way into a real install: its sockets, its files, and the console's limits."""

import contextlib
import http.client
import json
import socket
import stat
from pathlib import Path

import psutil
import pytest

from deployments.home import Home
from deployments.runtimes.cluster_bus import bus_credentials
from tests.support import sockets
from tests.support.cached_services import Caller, fresh_question, semantic
from tests.support.memory import capped

MIB = 2**20


def test_every_socket_is_in_the_manual_and_refuses_strangers_and_files_are_private(
    install, tmp_path
):
    service = install.deploy("guarded", result_cache=semantic(install, shards=2))
    service.wait("Running", 100)
    Caller(service).ask(fresh_question())
    processes = [psutil.Process(install.process.pid), *install.processes()]
    console = "127.0.0.1", install.port
    listening = sockets.open_sockets(processes) - {console}

    # The stand-in has no peer port, which tests/engine tries, and this service is not public.
    assert {port for _, port in listening} == sockets.documented_ports().keys() - {
        18082,
        19000,
        19999,
    }
    assert {host for host, _ in listening} <= set(map(str, Home.open(install.home).network))
    sockets.assert_http_refuses(console, "/api/v1/schema/", "/api/v1/audit/")
    (anothers := tmp_path / "bus.pem").write_bytes(bus_credentials("another service's"))
    for address in listening:
        match address[1]:
            case 18080 | 18081 | 18083 | 18091:
                sockets.assert_http_refuses(address, "/", "/v1/models", "/metrics", "/RPC2")
            case 18084 | 18090:
                sockets.assert_redis_refuses(address)
            case 28084:
                sockets.assert_bus_refuses(address)
                sockets.assert_bus_refuses(address, anothers)
            case _:
                pytest.fail(f"Say how {address} is to refuse a stranger.")

    held = [Path(f"/proc/{p.pid}/fd/0") for p in processes]  # secrets come on standard input
    data = [path for path in install.home.rglob("*") if "engine-path" not in path.parts]  # code
    modes = {}
    for path in (install.home, *data, *held):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if path in held and not path.readlink().is_relative_to("/dev/shm"):
                continue
            if path in held or not path.is_symlink():
                modes[path] = stat.S_IMODE(path.stat().st_mode)
    assert modes.keys() & held
    assert {path: oct(mode) for path, mode in modes.items() if mode & 0o077} == {}


@pytest.fixture
def capped_console(shared_install):
    with contextlib.ExitStack() as caps:
        for process in shared_install.processes("web"):
            caps.enter_context(capped(process.pid, 256 * MIB))
        yield shared_install


def spec(**fields):
    return json.dumps({"name": "bot", "model": "/none"} | fields)


PAST_A_LIMIT = {
    "body": (lambda: " " * 3 * MIB, 413, "A body may have 2.5 MiB"),
    "chunked body": (lambda: iter([b" " * MIB] * 3), 413, "A body may have 2.5 MiB"),
    "nesting": (lambda: "[" * 200 + "]" * 200, 400, "nested too deeply"),
    "endless nesting": (lambda: "[" * 2 * MIB, 400, "nested too deeply"),
    "fields": (lambda: spec(**{f"field{n}": 1 for n in range(100_000)}), 400, "most is 1,000"),
    "long name": (lambda: spec(**{"x" * MIB: [{"a": 1}] * 100_000}), 400, "Unknown field"),
    "replicas": (lambda: spec(replicas=65), 400, "64"),
    "router replicas": (lambda: spec(router={"replicas": 9}), 400, "8"),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_past_a_limit_the_api_refuses_in_json(capped_console, limit):
    content, status, words = PAST_A_LIMIT[limit]
    headers = {"Content-Type": "application/json"}
    reply = capped_console.api.post("", content=content(), headers=headers)
    assert reply.status_code == status
    assert words in json.dumps(reply.json())


def test_a_spec_file_an_upload_and_headers_have_their_limits(capped_console):
    api, url = capped_console.api, capped_console.url
    yaml = {"Content-Type": "application/yaml"}
    assert "256 KiB" in api.post("", content="#" * 300_000, headers=yaml).text
    upload = api.post(f"{url}/sign-in/", files={"file": bytes(3 * MIB)})
    assert (upload.status_code, upload.text) == (413, "A body may have 2.5 MiB.")
    assert api.get("", headers={"X-Padding": "x" * 30_000}).status_code == 200
    padded = api.get("", headers={"X-Padding": "x" * 200_000})
    assert (padded.status_code, "64 KiB" in padded.json()["detail"]) == (431, True)


def test_a_chunked_body_is_read(shared_install):
    pieces = iter([b'{"name": "bot", ', b'"replicas": 0}'])
    headers = {"Content-Type": "application/json"}
    assert "replicas" in shared_install.api.post("", content=pieces, headers=headers).json()


def test_clients_that_stall_in_their_bodies_leave_the_console_to_others(capped_console):
    head = b"POST /api/v1/tokens/ HTTP/1.1\r\nhost: localhost\r\ncontent-length: 2\r\n\r\n{"
    with contextlib.ExitStack() as stack:
        address = "127.0.0.1", capped_console.port
        stalled = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(12)]
        for client in stalled:
            client.sendall(head)
        assert capped_console.api.get("", timeout=60).status_code == 200
        for client in stalled:
            with contextlib.suppress(ConnectionError):
                client.sendall(b"}")
            reply = http.client.HTTPResponse(client)
            reply.begin()
            assert json.loads(reply.read())["detail"]
            assert reply.status in (401, 408)  # it runs out of time on a machine that stands still


def test_behind_tls_djangos_deployment_checks_find_nothing(shared_install):
    public = {"KEEPWARM_PUBLIC_URL": "https://keepwarm.example"}
    checked = shared_install.run("check", "--deploy", "--fail-level", "WARNING", **public)
    assert checked.returncode == 0, checked.stderr
