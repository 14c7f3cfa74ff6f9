"""Replicas on one port take their connections from one queue."""

import contextlib
import os
import signal
import socket

import pytest

from tests.support.routers import Router
from tests.support.waiting import listens, wait_for


@pytest.fixture
def replica(tmp_path, pods):
    """Makes another on the same port each time, and does not wait for it."""
    made = []

    def launch():
        port = made[0].config.port if made else None
        made.append(Router(tmp_path, [pod.config for pod in pods], port=port).launch())
        return made[-1]

    yield launch
    for router in made:
        router.kill()


@contextlib.contextmanager
def frozen(router):
    router.process.send_signal(signal.SIGSTOP)
    os.waitpid(router.process.pid, os.WUNTRACED)
    yield
    router.process.send_signal(signal.SIGCONT)


def call(router):
    caller = socket.create_connection(("127.0.0.1", router.config.port), timeout=60)
    caller.sendall(b"GET /health HTTP/1.1\r\nhost: router\r\n\r\n")
    return caller


def assert_answered(callers):
    for caller in callers:
        with caller:
            assert caller.recv(4096).startswith(b"HTTP/1.1 200")


def test_a_frozen_replica_takes_no_connection_and_a_killed_one_loses_none_that_waits(replica):
    first, second = replica(), replica()
    for router in (first, second):
        router.wait()
    with frozen(first):
        assert_answered(call(first) for _ in range(20))
        with frozen(second):
            waiting = [call(first) for _ in range(20)]
            first.kill()
    assert_answered(waiting)


def test_the_socket_goes_from_replica_to_replica_past_frozen_killed_and_retired_ones(replica):
    first = replica().wait()
    second = replica().wait()
    with frozen(first):
        third = replica().wait()
        assert_answered(call(third) for _ in range(20))
        first.kill()
    wait_for(second.admin.retire, 60)
    assert_answered(call(third) for _ in range(20))
    wait_for(third.admin.retire, 60)
    assert not listens("127.0.0.1", third.config.port)


def test_a_replica_joins_a_port_that_one_of_an_earlier_release_still_serves(replica):
    first = replica().wait()
    first.kill()
    with socket.create_server(("127.0.0.1", first.config.port), reuse_port=True):
        second = replica().wait()
    assert_answered([call(second)])
