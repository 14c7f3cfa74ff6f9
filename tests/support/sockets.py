"""What processes listen on, what the manual says of that, and a caller that has no secret."""

import contextlib
import re
import socket
import ssl
import stat
from pathlib import Path

import httpx2
import psutil
import pytest
import redis

from inference.peers.wire import NONCE_BYTES

MANUAL = Path(__file__).parents[2] / "docs" / "operating.md"


def documented_ports():
    """Each port in the manual's table, with the listeners that it is given for."""
    section = MANUAL.read_text().partition("\n## Ports\n")[2].partition("\n#")[0]
    ports = {}
    for listener, port in re.findall(r"^\| (.+?) \|.+?\| (.+?) \|", section, re.MULTILINE):
        for number in re.findall(r"\d{5}", port):
            ports.setdefault(int(number), []).append(listener)
    return ports


def open_sockets(processes):
    """The TCP addresses that they listen on. It fails if a stranger could reach any other kind."""
    listening = set()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            for each in process.net_connections("all"):
                if each.family == socket.AF_UNIX:
                    assert not each.laddr or is_private(each.laddr), each
                elif each.type == socket.SOCK_DGRAM:
                    assert each.raddr, each
                elif each.status == psutil.CONN_LISTEN:
                    listening.add(tuple(each.laddr))
    return listening


def is_private(path):
    """A socket with an abstract name is open to every user."""
    places = [each for each in (Path(path), *Path(path).parents) if each.exists()]
    closed = any(not each.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) for each in places)
    return path.startswith("/") and closed


def assert_http_refuses(address, *paths, status=401):
    with httpx2.Client(
        base_url="http://{}:{}".format(*address), trust_env=False, verify=False, timeout=60
    ) as stranger:
        calls = [(method, path) for method in ("GET", "POST") for path in paths]
        answers = {call: stranger.request(*call).status_code for call in calls}
    assert answers == dict.fromkeys(calls, status)


def assert_redis_refuses(address):
    for password in (None, "wrong"):
        with pytest.raises(redis.AuthenticationError):
            redis.Redis(*address, password=password, retry=None, socket_timeout=60).ping()


def assert_peer_port_refuses(address):
    with socket.create_connection(address, timeout=60) as stranger:
        heard = b""
        with contextlib.suppress(ConnectionError):
            stranger.sendall(bytes(36))  # a nonce, a request for the list of blocks, and a tag
            while piece := stranger.recv(4096):
                heard += piece
    assert len(heard) <= NONCE_BYTES


def assert_bus_refuses(address, credentials=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if credentials:
        context.load_cert_chain(credentials)
    with (
        context.wrap_socket(socket.create_connection(address, timeout=60)) as stranger,
        contextlib.suppress(ssl.SSLError, ConnectionError),
    ):
        assert not stranger.recv(1)  # a caller that it admitted would be left waiting
