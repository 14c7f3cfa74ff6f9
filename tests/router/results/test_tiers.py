import time

import pytest

from router.results.config import LOOKUP_SECONDS, TIERS
from router.results.tiers import commands, memory
from router.results.tiers.record import BUCKET_ENTRIES
from tests.support import stores
from tests.support.stores import entry, fetch, holds, key, purge, until

open_store = stores.open_store


@pytest.fixture
def replica(open_store, redis_server, tmp_path):
    """Opens a store with every tier, or one that sees only one of the shared tiers."""

    def replica(only=None, **chosen):
        urls = () if only == "disk" else (redis_server.url,)
        return open_store(None if only == "redis" else tmp_path, redis_urls=urls, **chosen)

    return replica


async def has(tiers, name, **fields):
    return await tiers.fetch(
        key(name), lambda found: all(getattr(found, f) == value for f, value in fields.items())
    )


async def written(tiers, count):
    await until(lambda: holds(tiers, "redis", count))
    await until(lambda: holds(tiers, "disk", count))


async def test_a_put_replaces_the_entry_in_every_tier(replica):
    tiers, lower = replica(), [replica("redis"), replica("disk")]
    tiers.put(entry("a", b"first", hits=9))
    await written(tiers, 1)
    tiers.put(entry("a", b"second", stored_at=time.time() - 60))
    assert tiers.recall(key("a")).body == b"second"
    for each in lower:
        await until(lambda each=each: has(each, "a", body=b"second"))


async def test_a_hit_on_disk_moves_up_and_does_not_live_longer(replica, redis_server):
    replica("disk").put(stored := entry("a", ttl=100))
    tiers = replica()
    found, tier = await until(lambda: fetch(tiers, "a"))
    assert (tier, tiers.recall(stored.key)) == ("disk", None)
    tiers.hit(found, tier, now := time.time())
    held = tiers.recall(stored.key)
    assert (held.hits, held.used_at, held.expires_at) == (1, now, stored.expires_at)
    await until(lambda: holds(tiers, "redis", 1))
    assert 0 < redis_server.call("TTL", commands.entry_name(stored.key)) <= 100


async def test_an_unusable_entry_in_redis_does_not_hide_a_usable_one_on_disk(replica):
    replica("redis").put(entry("a", generation=1))
    replica("disk").put(entry("a", generation=2))
    tiers = replica()
    await until(lambda: has(tiers, "a", generation=1))
    assert (await until(lambda: has(tiers, "a", generation=2)))[1] == "disk"
    assert await has(tiers, "a", generation=3) is None
    assert all(sum(tiers.lookups[tier].counts) >= 2 for tier in ("redis", "disk"))


async def test_a_hit_that_was_overtaken_by_a_put_does_not_replace_it(open_store):
    tiers = open_store()
    old = entry("a", b"old", stored_at=time.time() - 1)
    tiers.put(entry("a", b"new"))
    tiers.hit(old, "redis", time.time())
    assert tiers.recall(key("a")).body == b"new"


async def test_idle_entries_sink_with_their_hits_but_never_over_a_newer_one(
    replica, redis_server, monkeypatch
):
    tiers, other, lower = replica(), replica(), [replica("redis"), replica("disk")]
    for name in ("replaced", "lost"):
        tiers.put(entry(name, b"old", stored_at=time.time() - 1))
    await written(tiers, 2)
    other.put(entry("replaced", b"new"))
    for each in lower:
        await until(lambda each=each: has(each, "replaced", body=b"new"))
    await other.close()
    redis_server.call("DEL", commands.entry_name(key("lost")))

    for name in ("replaced", "lost", "lost"):
        tiers.hit(tiers.recall(key(name)), "memory", now := time.time())
    monkeypatch.setattr(memory, "IDLE_SECONDS", 0)
    for each in lower:
        await until(lambda each=each: has(each, "lost", hits=2, used_at=now))
        await until(lambda each=each: has(each, "replaced", body=b"new"))
    assert tiers.recall(key("lost")) is None


@pytest.mark.parametrize("tier", TIERS)
async def test_near_gives_those_that_share_most_buckets_first(open_store, replica, tier):
    a, b, c, crowded = map(key, "abcd")
    writer = open_store() if tier == "memory" else replica(tier)
    tiers = writer if tier == "memory" else replica()
    for name, buckets in {"two": (a, b), "three": (a, b, c), "one": (c,), "none": ()}.items():
        writer.put(entry(name, buckets=buckets))
    for number in range(50):
        writer.put(entry(number, buckets=(crowded,), stored_at=time.time() - 50 + number))

    async def near(buckets, limit, names):
        found = [(each.key, where) for each, where in await tiers.near(buckets, limit)]
        return found == [(key(name), tier) for name in names]

    await until(lambda: near([crowded], 100, range(49, 49 - BUCKET_ENTRIES, -1)))
    await until(lambda: near([a, b, c], 10, ["three", "two", "one"]))
    await until(lambda: near([a, b, c], 1, ["three"]))
    assert await tiers.near([], 10) == await tiers.near([key("empty")], 10) == []


async def test_a_purge_reaches_every_tier_and_the_writes_that_wait(replica):
    tiers = replica()
    for number in range(500):
        tiers.put(entry(number, tenant="acme" if number % 5 else "other"))
    await written(tiers, 500)
    tiers.put(entry("waiting"))
    tiers.purge(lambda _: True)
    await purge(tiers, lambda each: each.tenant == "other")
    assert tiers.recall(key("waiting")) is None and await fetch(tiers, "waiting") is None
    for tier in TIERS:
        await until(lambda tier=tier: holds(tiers, tier, 100))
    assert await fetch(tiers, 0) and not await fetch(tiers, 1)


async def test_purges_that_keep_coming_still_reach_the_end_with_a_tier_away(replica, redis_server):
    tiers = replica()
    for number in range(300):
        tiers.put(entry(number))
    await written(tiers, 300)
    redis_server.stop()

    def slowly_keep(each):
        time.sleep(0.001)
        return each.key != key(299)

    async def is_gone():
        tiers.purge(slowly_keep)
        return not tiers.recall(key(299)) and await holds(tiers, "disk", 299)

    await until(is_gone)


async def test_the_list_has_each_key_once_with_its_fastest_tier_and_the_last_used_first(replica):
    tiers, now = replica(), time.time()
    tiers.put(entry("everywhere", stored_at=now - 30))
    lower = replica()
    lower.put(entry("redis and disk", stored_at=now - 10))
    replica("redis").put(entry("redis", stored_at=now - 15))
    replica("disk").put(entry("disk", stored_at=now - 20))
    lower.put(entry("unwanted", tenant="other"))
    await written(tiers, 4)
    tiers.hit(tiers.recall(key("everywhere")), "memory", now)

    async def lists(limit, expected):
        listed = await tiers.entries(lambda each: each.tenant == "acme", limit)
        return [(each.key, each.hits, tier) for each, tier in listed] == expected[:limit]

    expected = [
        (key("everywhere"), 1, "memory"),
        (key("redis and disk"), 0, "redis"),
        (key("redis"), 0, "redis"),
        (key("disk"), 0, "disk"),
    ]
    await until(lambda: lists(10, expected))
    await until(lambda: lists(1, expected))


async def test_replicas_give_the_same_names_to_the_nodes_that_they_share(replica):
    async def nodes(tiers):
        named = {each.tier: each.node for each in await tiers.spaces()}
        return len(named) == len(TIERS) and named

    one, other = replica(), replica()
    first, second = await until(lambda: nodes(one)), await until(lambda: nodes(other))
    assert [first[tier] == second[tier] for tier in TIERS] == [False, True, True]


async def test_lookups_are_counted_under_the_bound_that_they_meet(open_store):
    tiers = open_store()
    for seconds in (0, LOOKUP_SECONDS[0], LOOKUP_SECONDS[1], 5):
        tiers.observe("memory", seconds)
    assert tiers.lookups["memory"].counts == [2, 1, *[0] * (len(LOOKUP_SECONDS) - 2), 1]
    assert tiers.lookups["memory"].seconds == pytest.approx(5, abs=0.01)
