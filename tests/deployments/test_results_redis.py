"""The console's calls to the result cache's Redis, on real servers."""

from contextlib import suppress
from pathlib import Path

import pytest
import redis

from deployments import actions, configs, snapshots
from deployments.results.invalidation import invalidate
from router.client import announce_generation, form_cluster
from router.results.config import GENERATION_KEY, GENERATION_LEASE_SECONDS, GENERATION_MEMBER
from tests.support.redis_server import RedisCluster
from tests.support.waiting import wait_for

KEYS = [f"key {number}" for number in range(20)]
SCORE = "ZSCORE", GENERATION_KEY, GENERATION_MEMBER


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """So that a busy machine does not turn a yes into a no."""
    monkeypatch.setattr("router.client.shards._TIMEOUT_SECONDS", 3)


def call(servers, *command):
    """The answer of the one shard that does not refer to another."""
    answers = []
    for server in servers:
        with suppress(redis.exceptions.MovedError):
            answers.append(server.call(*command))
    (answer,) = answers
    return answer


def write_everywhere(servers):
    for key in KEYS:
        call(servers, "SET", key, "x")


def held(servers):
    return [server.call("DBSIZE") for server in servers]


@pytest.mark.parametrize("shards", [2, 3])
def test_the_shards_share_the_keys_and_forming_again_keeps_them(shards):
    with RedisCluster(shards) as cluster:
        write_everywhere(cluster.servers)
        assert form_cluster(cluster.urls[::-1])
        assert all(held(cluster.servers))
        assert sum(held(cluster.servers)) == len(KEYS)


@pytest.mark.parametrize("shards", [2, 3])
def test_a_shard_that_comes_back_as_a_new_node_gets_its_slots_again(shards):
    with RedisCluster(shards) as cluster:
        write_everywhere(cluster.servers)
        before, lost = held(cluster.servers), cluster.servers[0]
        folder = lost.call("CONFIG GET", "dir")["dir"]
        lost.stop()
        assert not form_cluster(cluster.urls)
        Path(folder, "nodes.conf").unlink()
        lost.start()
        cluster.form()
        assert held(cluster.servers) == [0, *before[1:]]
        write_everywhere(cluster.servers)
        assert held(cluster.servers) == before


def test_one_more_shard_gets_its_share():
    with RedisCluster(3, formed=False) as cluster:
        wait_for(lambda: form_cluster(cluster.urls[:2]), 60)
        write_everywhere(cluster.servers[:2])
        cluster.form()
        write_everywhere(cluster.servers)
        assert all(held(cluster.servers))


def test_the_generation_reaches_its_shard_from_any_order_of_addresses():
    with RedisCluster(3) as cluster:
        for first in range(3):
            assert announce_generation(cluster.urls[first:] + cluster.urls[:first], 10 + first)
            assert call(cluster.servers, *SCORE) == 10 + first


def test_a_lower_generation_neither_replaces_nor_renews_a_higher_one(redis_server):
    urls, generation = [redis_server.url], 1_800_000_000_001
    assert announce_generation(urls, generation)
    redis_server.call("EXPIRE", GENERATION_KEY, 1000)
    assert announce_generation(urls, generation - 1)
    assert redis_server.call(*SCORE) == generation
    assert redis_server.call("TTL", GENERATION_KEY) > GENERATION_LEASE_SECONDS
    assert announce_generation(urls, generation)
    assert 0 < redis_server.call("TTL", GENERATION_KEY) <= GENERATION_LEASE_SECONDS


def test_a_redis_that_is_frozen_or_gone_is_a_plain_no(redis_server):
    with redis_server.frozen():
        assert not announce_generation([redis_server.url], 1)
        assert not form_cluster([redis_server.url] * 2)
    redis_server.stop()
    assert not announce_generation([redis_server.url], 1)


def test_every_publish_announces_the_generation(workspace, model, redis_server, monkeypatch):
    monkeypatch.setattr(configs, "result_redis_urls", lambda _: (redis_server.url,))
    spec = {"name": "bot", "model": model, "result_cache": {"enabled": True}}
    service = actions.deploy(workspace, spec)
    snapshots.publish(service)
    assert redis_server.call(*SCORE) == 0
    generation = invalidate(service, {"tag": "faq"}).generation
    assert redis_server.call(*SCORE) == generation
    redis_server.call("FLUSHALL")
    snapshots.publish(service)
    assert redis_server.call(*SCORE) == generation
