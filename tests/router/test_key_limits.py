"""Rate limits, and a revocation that a replica is not told of."""

import os
import signal
import time
from pathlib import Path

import msgspec
import pytest
from cryptography.fernet import Fernet

from router.access import Allowance
from router.client import RouterUnreachable
from router.config import TenantKey, key_digest
from router.errors import Refusal
from router.snapshot_file import SnapshotFile
from tests.support.routers import CHAT, KEYS, Router, bearer, request
from tests.support.waiting import wait_for

BODY = request(CHAT, "Hello")


def keys(**limits):
    return tuple(
        TenantKey(digest=key_digest(KEYS[tenant]), tenant=tenant, requests_per_minute=limit)
        for tenant, limit in limits.items()
    )


def admitted(allowance, times):
    count = 0
    for now in times:
        try:
            allowance.spend(now)
            count += 1
        except Refusal:
            pass
    return count


def test_a_minutes_requests_may_come_at_once_and_idling_saves_up_no_more():
    allowance = Allowance(30)
    assert admitted(allowance, [0.0] * 100) == 30
    assert admitted(allowance, [3600.0] * 100) == 30


def test_a_caller_at_the_limit_is_never_refused_and_one_far_beyond_it_still_gets_its_share():
    assert admitted(Allowance(60), map(float, range(600))) == 600
    assert admitted(Allowance(60), (tick / 8 for tick in range(8 * 600 + 1))) == 60 + 600


def test_a_refusal_says_when_the_next_request_is_let_in():
    allowance = Allowance(4)
    assert admitted(allowance, [0.0] * 4) == 4
    with pytest.raises(Refusal) as refused:
        allowance.spend(7.5)
    assert refused.value.retry_seconds == 8
    assert admitted(allowance, [14.5, 15.5]) == 1


def test_a_key_beyond_its_limit_gets_429_in_its_own_dialect_and_a_push_refills_nothing(router):
    router.push(keys=keys(acme=1, zenith=None))
    assert router.http.get("/v1/models", headers=bearer()).status_code == 200
    router.push(max_retries=1)

    openai, anthropic = router.post(CHAT, BODY), router.post("/v1/messages", BODY)
    for reply in (openai, anthropic):
        assert (reply.status_code, reply.json()["error"]["type"]) == (429, "rate_limit_error")
        assert 0 < int(reply.headers["Retry-After"]) <= 60
    assert (set(openai.json()), anthropic.json()["type"]) == ({"error"}, "error")
    assert router.post(CHAT, BODY, "zenith").status_code == 200


def test_a_replica_that_misses_the_push_learns_of_a_revocation_from_the_file(router):
    assert router.post(CHAT, BODY).status_code == 200
    router.write(keys=keys(zenith=None))
    wait_for(lambda: router.post(CHAT, BODY).status_code == 401)
    assert router.post(CHAT, BODY, "zenith").status_code == 200


def test_a_replica_frozen_through_a_revocation_refuses_the_first_request_that_waited(router):
    assert router.post(CHAT, BODY).status_code == 200
    os.kill(router.process.pid, signal.SIGSTOP)
    try:
        os.waitpid(router.process.pid, os.WUNTRACED)
        router.write(keys=keys(zenith=None))
        time.sleep(1)  # the length of the freeze; a longer one changes nothing
        caller = router.connect(CHAT, BODY)
    finally:
        os.kill(router.process.pid, signal.SIGCONT)
    with caller:
        assert caller.recv(12) == b"HTTP/1.1 401"


def test_a_replica_that_restarts_beside_a_stale_file_keeps_to_what_was_pushed(tmp_path, pods):
    router = Router(tmp_path, [pod.config for pod in pods])
    keeping = msgspec.structs.replace(router.config, pushed_path=str(tmp_path / "pushed"))
    (tmp_path / f"{keeping.name}.json").write_bytes(msgspec.json.encode(keeping))
    file = Path(router.config.snapshot_path)
    stale = file.read_bytes()
    with router:
        router.push(keys=keys(zenith=None))
    file.write_bytes(stale)
    with router:
        assert router.post(CHAT, BODY).status_code == 401
        assert router.post(CHAT, BODY, "zenith").status_code == 200
    router.write(keys=keys(acme=None))
    with router:
        assert router.post(CHAT, BODY, "zenith").status_code == 401


def test_a_replica_that_could_not_keep_a_push_asks_for_it_again(tmp_path, pods):
    router, folder = Router(tmp_path, [pod.config for pod in pods]), tmp_path / "missing"
    keeping = msgspec.structs.replace(router.config, pushed_path=str(folder / "pushed"))
    (tmp_path / f"{keeping.name}.json").write_bytes(msgspec.json.encode(keeping))
    folder.touch()
    with router:
        with pytest.raises(RouterUnreachable):
            router.push(keys=keys(zenith=None))
        assert router.admin.state().unconfirmed
        folder.unlink()
        folder.mkdir()
        router.push(keys=keys(zenith=None))
        assert not router.admin.state().unconfirmed


def test_an_encrypted_snapshot_opens_only_with_its_own_key(tmp_path):
    key, path = Fernet.generate_key().decode(), tmp_path / "snapshot"
    SnapshotFile(path, key).write(b"{}")
    assert SnapshotFile(path, key).read() == Fernet(key).decrypt(path.read_bytes()) == b"{}"
    with pytest.raises(ValueError, match="another service's"):
        SnapshotFile(path, Fernet.generate_key().decode()).read()
