import contextlib

import pytest
import redis

from inference.index import PodRecord, blocks_key
from inference.peers.finder import Finder
from inference.publisher import Publisher
from tests.support.waiting import wait_for

IDS = [b"%8d" % number for number in range(6)]


@pytest.fixture
def announce(redis_server):
    with contextlib.ExitStack() as stack:
        index = stack.enter_context(redis.Redis.from_url(redis_server.url))

        def announce(name, ids, tier="host", namespace="ours"):
            record = PodRecord(name, name, namespace, "127.0.0.1", 1, 0)
            publisher = Publisher(redis_server.url, record)
            stack.callback(publisher.close)
            publisher.add(tier, ids)
            wait_for(lambda: index.exists(blocks_key(name, tier)))

        yield announce


@pytest.fixture
def finder(redis_server, monkeypatch):
    monkeypatch.setattr("inference.peers.finder.LOOKUP_SECONDS", 3)
    return Finder(redis_server.url, "me", "ours")


def test_the_peer_with_the_longest_unbroken_run_is_chosen(announce, finder):
    announce("short", IDS[:2])
    announce("long", IDS[:3])
    announce("gap", IDS[:1] + IDS[2:])
    announce("headless", IDS[1:])
    holder = finder.find(IDS)
    assert (holder.pod.name, holder.blocks) == ("long", 3)


def test_the_pod_itself_other_namespaces_and_device_blocks_do_not_count(announce, finder):
    announce("me", IDS)
    announce("new-weights", IDS, namespace="theirs")
    announce("device-only", IDS, tier="device")
    assert finder.find(IDS) is None


def test_a_peer_that_failed_gives_way_to_the_next_best(announce, finder):
    announce("best", IDS)
    announce("next", IDS[:2])
    finder.avoid(finder.find(IDS).pod)
    assert finder.find(IDS).pod.name == "next"


def test_a_frozen_redis_means_no_peer_until_it_thaws(announce, finder, redis_server):
    announce("peer", IDS)
    with redis_server.frozen():
        assert finder.find(IDS) is None
    assert wait_for(lambda: finder.find(IDS)).blocks == len(IDS)
