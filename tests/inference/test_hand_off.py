"""Hand-off between real peer servers and a real index. An LRU stands for vLLM's bookkeeping."""

import contextlib
import hashlib

import pytest
import redis

from benchmarks.pods import own_address
from inference.index import Bequest, PodRecord, blocks_key, id_of_key
from inference.peers.finder import Finder
from inference.peers.hand_off import HandOff
from inference.peers.pool import HostPool
from inference.peers.server import PeerServer
from inference.peers.wire import Credentials
from inference.publisher import Publisher
from tests.support.waiting import wait_for


def key(name):
    return hashlib.sha256(name.encode()).digest() + bytes(4)


class Clock:
    now = 0

    @classmethod
    def monotonic(cls):
        return cls.now


class Cache:
    """Blocks are named by letters, and a prompt by a word."""

    def __init__(self, name, capacity, redis_url, namespace, secret):
        self.record = PodRecord(name, name, namespace, *own_address()[:2], 0)
        self.pool = HostPool(memoryview(bytearray(capacity * 36)), 36)
        self.slots = {}  # the next to be evicted first
        self.credentials = Credentials(secret, namespace)
        self.server = PeerServer(self.record.address, self.credentials, self.pool)
        self.publisher = Publisher(redis_url, self.record)
        self.redis_url = redis_url

    def serve(self, *prompts):
        for prompt in prompts:
            keys = [key(letter) for letter in prompt]
            reserved = self.reserve(keys)
            for each, slot in reserved:
                self.pool.slot(slot)[:] = each
            self.settle([each for each, _ in reserved], [])
            self.rank(keys)
            self.pool.use(keys)
            Clock.now += 1
        with redis.Redis.from_url(self.redis_url) as index:
            ids = set(map(id_of_key, self.slots))
            wait_for(lambda: index.smembers(blocks_key(self.record.name, "host")) == ids)
        return self

    def holds(self):
        """The last to be evicted first."""
        letters = {key(letter): letter for letter in "abcdefghijklmnopqrstuvwxyz"}
        assert all(self.pool.read(each)[0] == each for each in self.slots)
        return "".join(letters[each] for each in reversed(self.slots))

    def hand_off(self):
        finder = Finder(self.redis_url, self.record.incarnation, self.record.namespace)
        return HandOff(self.pool, self, finder, self.credentials)

    def reserve(self, keys):
        missing = [each for each in keys if each not in self.slots]
        for each in missing:
            if len(self.slots) == self.pool.capacity:
                victim = next(iter(self.slots))
                del self.slots[victim]
                self.pool.release(victim)
                self.publisher.remove("host", [id_of_key(victim)])
            self.slots[each] = min(set(range(self.pool.capacity)) - set(self.slots.values()))
        return [(each, self.slots[each]) for each in missing]

    def settle(self, arrived, failed):
        for each in arrived:
            self.pool.hold(each, self.slots[each])
        self.publisher.add("host", map(id_of_key, arrived))
        for each in failed:
            del self.slots[each]

    def rank(self, keys):
        for each in reversed(keys):
            if each in self.slots:
                self.slots[each] = self.slots.pop(each)


@pytest.fixture
def cache(redis_server, monkeypatch, patient_peers):
    monkeypatch.setattr("inference.peers.pool.time", Clock)
    monkeypatch.setattr("inference.peers.finder.LOOKUP_SECONDS", 3)
    with contextlib.ExitStack() as stack:

        def start(name, capacity=8, namespace="ours", secret="a secret"):
            made = Cache(name, capacity, redis_server.url, namespace, secret)
            stack.callback(made.server.close)
            stack.callback(made.publisher.close)
            return made

        yield start


def test_a_new_pod_fills_half_its_cache_with_what_was_reused_last_heads_first(cache):
    cache("one").serve("abc", "abc")
    cache("two").serve("de", "de", "xyz")
    new = cache("new")
    assert new.hand_off().warm_up() == 4
    assert new.holds() == "deab"


def test_an_heir_takes_what_no_pod_that_stays_holds(cache):
    cache("giver").serve("ab", "cd", "ef")
    cache("stays").serve("ab")
    cache("leaves-too").serve("cd")
    heir = cache("heir")
    assert heir.hand_off().inherit(Bequest("giver", ("leaves-too",))) == 4
    assert heir.holds() == "efcd"


def test_a_full_heir_keeps_whatever_was_used_last_on_either_pod(cache):
    giver, heir = cache("giver"), cache("heir", capacity=5)
    giver.serve("ab")
    heir.serve("cde")
    giver.serve("fg")
    heir.serve("hi")
    heir.hand_off().inherit(Bequest("giver"))
    assert heir.holds() == "hifgc"
    assert [stock.key for stock in heir.pool.inventory()] == [*map(key, "hifgc")]


def test_spare_copies_make_way_for_a_bequest_unless_they_came_from_the_giver(cache):
    cache("giver").serve("ab", "cd", "cd")
    cache("stays").serve("xy", "xy")
    heir = cache("heir", capacity=8)
    heir.hand_off().warm_up()
    heir.serve("klmn").hand_off().inherit(Bequest("giver"))
    assert heir.holds() == "klmncdab"


def test_a_spare_copy_gets_the_givers_history_even_if_another_pod_has_one_too(cache):
    cache("giver").serve("ab", "cd", "cd")
    cache("stays").serve("cd")
    heir = cache("heir", capacity=4)
    heir.hand_off().warm_up()
    heir.serve("kl").hand_off().inherit(Bequest("giver"))
    assert heir.holds() == "klcd"


@pytest.mark.parametrize("other", [{"namespace": "new weights"}, {"secret": "another secret"}])
def test_nothing_is_taken_across_namespaces_or_secrets(cache, other):
    cache("giver", **other).serve("ab", "ab")
    heir = cache("heir")
    assert heir.hand_off().warm_up() == heir.hand_off().inherit(Bequest("giver")) == 0


def test_a_giver_that_fails_midway_leaves_no_slot_reserved(cache, monkeypatch):
    giver, heir = cache("giver").serve("abcdef"), cache("heir")
    read = giver.pool.read
    monkeypatch.setattr(giver.pool, "read", lambda each: None if each == key("d") else read(each))
    heir.hand_off().inherit(Bequest("giver"))
    assert heir.holds() == "ab"


def test_with_redis_frozen_a_pod_starts_cold(cache, redis_server):
    cache("one").serve("ab", "ab")
    new = cache("new")
    with redis_server.frozen():
        assert new.hand_off().warm_up() == 0
