"""One service with two router replicas, three shards and semantic matching."""

import contextlib
from concurrent.futures import ThreadPoolExecutor, wait
from urllib.parse import urlsplit

import psutil
import pytest
import redis

from tests.support.cached_services import (
    Caller,
    fresh_question,
    is_one_cluster,
    semantic,
    shard_pods,
    shards,
    standin,
)
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def install(shared_install):
    yield shared_install
    shared_install.delete_all()


@pytest.fixture(scope="module")
def deployed(install):
    # Without the disk tier, which local replicas share, only Redis can carry an entry across.
    cache = semantic(install, shards=3, disk="0B")
    return install.deploy("kept", router={"replicas": 2}, result_cache=cache)


@pytest.fixture
def service(deployed):
    deployed.wait("Running")
    return deployed


@pytest.fixture
def caller(service):
    return Caller(service)


def say(install, service, text):
    with standin(install, service.pods()[0]["name"]) as pod:
        pod.patch("settings", json={"text": text}).raise_for_status()


def held_by_both_replicas(caller, question=None):
    question = question or fresh_question()
    caller.until_from(question, "memory")
    for _ in range(24):
        caller.ask(question)
    return question


def crosses_replicas(caller):
    question = fresh_question()
    return "redis" in [caller.ask(question)[1] for _ in range(8)]


def test_the_shards_are_one_cluster_with_a_password_each_on_its_own_address(install, service):
    clients = shards(install, service)
    assert len(clients) == 3
    assert is_one_cluster(clients)
    assert clients[0].config_get("maxmemory", "maxmemory-policy", "save", "appendonly") == {
        "maxmemory": str(256 * 2**20),
        "maxmemory-policy": "volatile-lfu",
        "save": "",
        "appendonly": "no",
    }
    for pod in shard_pods(service):
        (process,) = install.processes(pod["name"])
        listening = [c.laddr for c in process.net_connections() if c.status == "LISTEN"]
        assert sorted(listening) == [(pod["address"], 18084), (pod["address"], 28084)]
        with pytest.raises(redis.AuthenticationError):
            redis.Redis(pod["address"], 18084, retry=None).ping()


def test_one_replica_hits_what_the_other_stored(caller):
    wait_for(lambda: crosses_replicas(caller))


def test_a_rephrased_question_hits_through_the_embedder_which_answers_nobody(install, caller):
    held_by_both_replicas(caller, "How can I reset the password of my account?")
    assert caller.ask("How do I reset the password of my account?")[1] == "semantic"
    with standin(install, "kept-embedder") as embedder:
        assert {request["path"] for request in embedder.get("requests").json()} == {
            "/v1/embeddings"
        }


def test_a_replica_that_was_frozen_during_an_invalidation_serves_no_old_answer(
    install, service, caller
):
    say(install, service, "Before the frost.")
    question = held_by_both_replicas(caller)
    say(install, service, "After the frost.")
    (router,), (other,) = (install.processes(f"kept-router-{number}") for number in (1, 2))
    endpoint = urlsplit(service.get()["endpoint"])

    def connections():
        peers = [each.raddr for each in psutil.Process().net_connections()]
        return peers.count((endpoint.hostname, endpoint.port))

    with ThreadPoolExecutor(16) as callers, contextlib.ExitStack() as thaw:
        for replica in (router, other):
            thaw.callback(replica.resume)
        router.suspend()
        receipt = service.post("result-cache/invalidate/", tenant="acme")
        service.wait("Degraded")
        # So that these wait for the frozen replica, and are the first that it sees.
        other.suspend()
        replies = [callers.submit(caller.ask, question) for _ in range(16)]
        wait_for(lambda: connections() >= 16, 60)
        router.resume()
        wait(replies)
    assert receipt["unacknowledged"] == ["kept-router-1"]
    assert {reply.result()[0] for reply in replies} == {"After the frost."}
    service.wait("Running")
    assert {caller.ask(question)[0] for _ in range(24)} == {"After the frost."}


def test_a_replica_that_was_dead_during_an_invalidation_serves_no_old_answer(
    install, service, caller
):
    say(install, service, "Before the crash.")
    question = held_by_both_replicas(caller)
    say(install, service, "After the crash.")
    install.kill("kept-router-2")
    service.post("result-cache/invalidate/")

    def is_back():
        assert caller.ask(question)[0] == "After the crash."
        pod = service.pods("router")[1]
        return pod["restarts"] and pod["status"] == "Running"

    wait_for(is_back)
    assert {caller.ask(question)[0] for _ in range(24)} == {"After the crash."}


def test_a_setting_that_changes_answers_misses_at_once_and_is_then_cached_anew(
    install, service, caller
):
    say(install, service, "From the old pod.")
    question = held_by_both_replicas(caller)
    service.patch(engine={"args": ["--seed", "7"]})
    replies = [caller.ask(question) for _ in range(4)]
    assert replies[0][1] is None
    # The new pod may be ready by now, and its answers are cached.
    assert not any(tier for text, tier in replies if text == "From the old pod.")
    service.wait("Running")
    caller.until_from(question, "memory")


def test_a_dead_shard_shows_as_degraded_while_the_others_serve_and_then_heals(
    install, service, caller
):
    def stays_dead_until_seen():
        install.kill("kept-results-2")
        return (shown := service.get())["status"] == "Degraded" and "results-2" in shown["reason"]

    wait_for(stays_dead_until_seen, 60, 0.2)
    wait_for(lambda: install.kill("kept-results-2") or crosses_replicas(caller))
    wait_for(lambda: shard_pods(service)[1]["status"] == "Running", 120)  # after its back-off
    service.wait("Running")
    wait_for(lambda: is_one_cluster(shards(install, service)), 60)
