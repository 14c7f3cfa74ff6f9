import signal
import tracemalloc

import msgspec
import pytest
import redis

from inference.index import CHANGES_CHANNEL, PODS_KEY, TIERS, Change, PodRecord, blocks_key
from inference.publisher import Publisher
from tests.support.waiting import wait_for

RECORD = PodRecord("pod-0", "life", "namespace", "127.0.0.1", 9000, 0)


@pytest.fixture
def index(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        yield client


@pytest.fixture
def publisher(redis_server):
    started = Publisher(redis_server.url, RECORD)
    yield started
    started.close()


def wait_until_index_has(index, device=(), host=()):
    expected = [set(device), set(host)]
    wait_for(lambda: [index.smembers(blocks_key("life", tier)) for tier in TIERS] == expected)


def listen(index):
    wait_for(lambda: index.hexists(PODS_KEY, "life"))
    channel = index.pubsub()
    channel.subscribe(CHANGES_CHANNEL)
    assert channel.get_message(timeout=10)["type"] == "subscribe"
    return lambda: msgspec.msgpack.decode(channel.get_message(timeout=10)["data"], type=Change)


def record(index):
    return msgspec.msgpack.decode(index.hget(PODS_KEY, "life"), type=PodRecord)


def test_each_tier_follows_what_is_added_removed_and_cleared(publisher, index):
    publisher.add("device", [b"a", b"b"])
    publisher.add("host", [b"a", b"c"])
    wait_until_index_has(index, {b"a", b"b"}, {b"a", b"c"})
    publisher.remove("host", [b"a", b"never held"])
    publisher.clear("device")
    publisher.add("device", [b"b"])
    wait_until_index_has(index, {b"b"}, {b"c"})


def test_changes_are_numbered_without_gaps_and_the_record_has_the_last(publisher, index):
    next_change = listen(index)
    start = record(index).sequence
    publisher.add("host", [b"a"])
    assert next_change() == Change("life", start + 1, {"host": [b"a"]}, {})
    publisher.remove("host", [b"a"])
    assert next_change() == Change("life", start + 2, {}, {"host": [b"a"]})
    assert record(index) == msgspec.structs.replace(RECORD, sequence=start + 2)


def test_entries_expire_unless_the_heartbeat_renews_them(publisher, index):
    publisher.add("host", [b"a"])
    wait_until_index_has(index, host={b"a"})
    index.persist(blocks_key("life", "host"))
    index.hpersist(PODS_KEY, "life")
    wait_for(lambda: index.ttl(blocks_key("life", "host")) > 0)
    wait_for(lambda: index.httl(PODS_KEY, "life")[0] > 0)


@pytest.mark.parametrize("lost", [PODS_KEY, blocks_key("life", "host")])
def test_what_redis_loses_comes_back_with_a_gap_in_the_numbers(publisher, index, lost):
    ids = {b"%8d" % number for number in range(25_000)}
    publisher.add("host", ids)
    wait_until_index_has(index, host=ids)
    next_change, before = listen(index), record(index).sequence
    index.delete(lost)
    assert next_change().sequence > before + 1
    wait_until_index_has(index, host=ids)


def test_a_restarted_redis_gets_what_changed_while_it_was_down(publisher, index, redis_server):
    publisher.add("host", [b"kept", b"evicted"])
    wait_until_index_has(index, host={b"kept", b"evicted"})
    redis_server.stop()
    publisher.remove("host", [b"evicted"])
    publisher.add("device", [b"new"])
    redis_server.start()
    wait_until_index_has(index, {b"new"}, {b"kept"})


def test_a_frozen_redis_holds_up_no_caller_and_costs_no_memory(publisher, index, redis_server):
    publisher.add("host", [b"kept"])
    wait_until_index_has(index, host={b"kept"})
    redis_server.process.send_signal(signal.SIGSTOP)
    tracemalloc.start()
    for number in range(50_000):
        publisher.add("host", [b"%8d" % number])
        publisher.remove("host", [b"%8d" % number])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    publisher.add("host", [b"last"])
    redis_server.process.send_signal(signal.SIGCONT)
    assert peak < 2**20
    wait_until_index_has(index, host={b"kept", b"last"})


def test_closing_withdraws_the_pod(redis_server, index):
    publisher = Publisher(redis_server.url, RECORD)
    publisher.add("host", [b"a"])
    wait_until_index_has(index, host={b"a"})
    next_change, before = listen(index), record(index).sequence
    publisher.close()
    assert index.keys() == []
    assert next_change().sequence > before + 1
