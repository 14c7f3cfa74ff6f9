import time

import pytest

from router.results.config import LEAST_MEMORY_BYTES, LONGEST_REDIS_TIMEOUT_MS
from router.results.tiers import shard, tuner, tuning
from router.results.tiers.tuning import MemoryUse, Probes, tune_memory, tune_timeout
from tests.support import stores
from tests.support.stores import MIB, entry, fetch, holds, key, purging, settings, space, until

open_store = stores.open_store


@pytest.mark.parametrize(
    ("limit", "hot", "seconds", "hits", "ghost_hits", "chosen"),
    [
        (16, 12, 5, 100, 10, 32),
        (64, 40, 5, 100, 50, 100),  # the most that is allowed
        (100, 70, 5, 100, 50, None),
        (16, 12, 5, 0, 9, None),  # too few to tell
        (16, 12, 5, 100_000, 500, None),  # too small a gain
        (64, 16, 60, 100, 0, 32),
        (64, 17, 60, 100, 0, None),  # it would grow again
        (64, 1, 59, 100, 0, None),
        (64, 1, 60, 100, 1, None),
        (25, 0, 60, 0, 0, 16),  # the least
        (16, 0, 60, 0, 0, None),
    ],
)
def test_memory_is_sized_by_what_a_larger_or_smaller_one_would_do(
    limit, hot, seconds, hits, ghost_hits, chosen
):
    change = tune_memory(MemoryUse(limit * MIB, hot * MIB, seconds, hits, ghost_hits), 100 * MIB)
    assert (change and change.value / MIB) == chosen
    assert not change or f"from {limit} MiB to {chosen} MiB: a larger one" in change.message


@pytest.mark.parametrize(
    ("timeout", "sent", "slow", "chosen"),
    [
        (15, 20, 5, 7),
        (3, 20, 20, 2),
        (2, 20, 20, None),
        (15, 20, 4, None),
        (15, 7, 7, None),
        (2, 20, 0, 5),
        (11, 20, 0, 15),
        (15, 20, 0, None),
        (7, 20, 1, None),
        (7, 0, 0, None),
    ],
)
def test_the_timeout_follows_the_probes(timeout, sent, slow, chosen):
    change = tune_timeout(timeout, Probes(sent, slow))
    assert (change and change.value) == chosen
    assert not change or f"from {timeout} ms to {chosen} ms: " in change.message


async def limit(tiers):
    return (await space(tiers, "memory")).limit_bytes


def go_round(tiers):
    """Over a little more than the least memory holds."""
    for name in range(200):
        if found := tiers.recall(key(name)):
            tiers.hit(found, "memory", time.time())
        else:
            tiers.put(entry(name, bytes(100_000)))


async def test_memory_grows_until_the_requests_fit_and_shrinks_when_they_go(
    open_store, monkeypatch
):
    monkeypatch.setattr(tuner, "TUNING_SECONDS", 0)
    tiers = open_store()
    await until(lambda: go_round(tiers) or tiers.adjustments)
    go_round(tiers)
    assert await limit(tiers) == 2 * LEAST_MEMORY_BYTES
    assert all(tiers.recall(key(name)) for name in range(200))

    monkeypatch.setattr(tuning, "CALM_SECONDS", 0.05)
    tiers.purge(lambda _: False)
    await until(lambda: "shrank" in tiers.adjustments[-1].message and not purging(tiers))
    assert await limit(tiers) == LEAST_MEMORY_BYTES
    assert [each.number for each in tiers.adjustments][:2] == [1, 2]


async def test_a_size_set_by_hand_is_kept_and_can_be_lowered_live(open_store, monkeypatch):
    monkeypatch.setattr(tuner, "TUNING_SECONDS", 0)
    monkeypatch.setattr(tuning, "CALM_SECONDS", 0)
    tiers = open_store(memory_bytes=64 * MIB)
    for name in range(60):
        tiers.put(entry(name, bytes(MIB - 1000)))
    tiers.configure(settings(memory_bytes=40 * MIB))
    await until(lambda: holds(tiers, "memory", 40))
    assert await limit(tiers) == 40 * MIB
    assert not tiers.adjustments


async def test_the_timeout_tightens_while_redis_is_slow_unless_it_was_set_by_hand(
    open_store, redis_server, monkeypatch
):
    stores.probe_as_usual(monkeypatch)
    monkeypatch.setattr(tuner, "TUNING_SECONDS", 1)
    monkeypatch.setattr(shard, "PROBE_SECONDS", 0.01)
    monkeypatch.setattr(shard, "SILENT_PROBES", 10**6)
    by_hand = open_store(redis_urls=(redis_server.url,), redis_timeout_ms=500)
    tuned = open_store(redis_urls=(redis_server.url,), redis_timeout_ms=None)
    by_hand.put(entry("a"))
    await until(lambda: fetch(tuned, "a"))
    with redis_server.frozen():
        await until(lambda: tuned.redis_timeout_ms == tuning.SHORTEST_REDIS_TIMEOUT_MS)
    assert "tightened" in tuned.adjustments[-1].message
    assert f"probes took over {LONGEST_REDIS_TIMEOUT_MS} ms" in tuned.adjustments[-1].message
    assert (by_hand.redis_timeout_ms, len(by_hand.adjustments)) == (500, 0)
    # On a loaded machine some probes are slow even now.
    monkeypatch.setattr(shard, "LONGEST_REDIS_TIMEOUT_MS", 20_000)
    await until(lambda: tuned.redis_timeout_ms == LONGEST_REDIS_TIMEOUT_MS)
    assert "relaxed" in tuned.adjustments[-1].message
