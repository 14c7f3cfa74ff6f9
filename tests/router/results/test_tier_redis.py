import asyncio
import time

import pytest

from router.client import announce_generation
from router.results.tiers import commands, shard
from router.results.tiers.waiting import within
from tests.support import stores
from tests.support.redis_server import RedisCluster
from tests.support.stores import entry, fetch, holds, key, purge, purging, settings, until

open_store = stores.open_store


@pytest.fixture(autouse=True)
def prompt_problems(monkeypatch):
    monkeypatch.setattr(shard, "AWAY_SECONDS", 0)
    monkeypatch.setattr(shard, "PROBE_SECONDS", 0.05)


def name(number):
    return commands.entry_name(key(number))


async def found(tiers, names):
    return {each for each in names if await fetch(tiers, each)}


async def finds_all(tiers, names):
    return await found(tiers, names) == set(names)


async def test_another_replica_finds_a_put_for_no_longer_than_it_lives(open_store, redis_server):
    first, second = (open_store(redis_urls=(redis_server.url,)) for _ in range(2))
    first.put(entry("lasting", ttl=10**6))
    first.put(stored := entry("brief", ttl=100))
    assert await until(lambda: fetch(second, "brief")) == (stored, "redis")
    assert 0 < redis_server.call("TTL", name("brief")) <= 100
    assert 100 < redis_server.call("TTL", name("lasting")) <= commands.IDLE_SECONDS
    assert all(each.startswith(b"keepwarm:results:1:") for each in redis_server.call("KEYS", "*"))


async def test_damaged_values_are_misses(open_store, redis_server):
    tiers = open_store(redis_urls=(redis_server.url,))
    for number in range(5):
        tiers.put(entry(number))
    await until(lambda: finds_all(tiers, range(5)))
    redis_server.call("SETRANGE", name(0), 70, "?")
    redis_server.call("SET", name(1), "")
    redis_server.call("COPY", name(4), name(2), "REPLACE")
    redis_server.call("DEL", name(3))
    redis_server.call("LPUSH", name(3), "a list")
    await until(lambda: fetch(tiers, 4))
    assert await found(tiers, range(4)) == set()
    await purge(tiers, lambda _: True)
    assert set(redis_server.call("KEYS", "*")) == {name(3), name(4)}


async def test_a_frozen_redis_is_waited_for_once_then_reported_and_used_again(
    open_store, redis_server, monkeypatch
):
    stores.probe_as_usual(monkeypatch)
    urls = (redis_server.url,)
    tiers = open_store(redis_urls=urls, redis_timeout_ms=None)
    tiers.put(entry("a"))
    await until(lambda: fetch(tiers, "a"))
    with redis_server.frozen():
        assert await fetch(tiers, "a") is None
        tiers.configure(settings(redis_urls=urls, redis_timeout_ms=10**7))
        assert await fetch(tiers, "a") is None
        assert await tiers.generation() is None
        assert await tiers.near([key("bucket")], 5) == []
        assert [each.tier for each in await tiers.spaces()] == ["memory"]
        [problem] = await until(tiers.problems)
        assert f"127.0.0.1:{redis_server.port} is away" in problem
        assert redis_server.password not in problem
    await until(lambda: fetch(tiers, "a"))
    assert tiers.problems() == []


async def test_a_redis_that_starts_late_gets_the_writes_that_waited(open_store, redis_server):
    redis_server.stop()
    tiers = open_store(redis_urls=(redis_server.url,))
    tiers.put(entry("a"))
    assert await fetch(tiers, "a") is None
    await until(tiers.problems)
    redis_server.start()
    await until(lambda: fetch(tiers, "a"))
    assert tiers.problems() == []


async def test_a_reply_that_came_while_the_loop_was_busy_is_not_late():
    loop = asyncio.get_running_loop()
    answer = loop.create_future()

    def be_busy(turns):
        time.sleep(0.02)
        loop.call_soon(be_busy, turns - 1) if turns else answer.set_result("reply")

    loop.call_soon(be_busy, 2)
    assert await within(answer, 0.01) == "reply"


async def test_a_purge_waits_for_a_redis_that_is_away(open_store, redis_server, monkeypatch):
    stores.probe_as_usual(monkeypatch)
    tiers = open_store(redis_urls=(redis_server.url,))
    for number in range(300):
        tiers.put(entry(number, tenant="acme" if number else "other"))
    await until(lambda: holds(tiers, "redis", 300))
    with redis_server.frozen():
        tiers.purge(lambda each: each.tenant == "other")
        await until(tiers.problems)
        assert purging(tiers)
    await until(lambda: not purging(tiers))
    assert redis_server.call("KEYS", "*") == [name(0)]


async def test_the_generation_is_read_as_the_console_wrote_it(open_store, redis_server):
    tiers = open_store(redis_urls=(redis_server.url,))
    tiers.put(entry("a"))
    await until(lambda: fetch(tiers, "a"))
    assert await tiers.generation() is None
    await until(lambda: announce_generation([redis_server.url], 1_234_567_890))
    assert await until(tiers.generation) == 1_234_567_890
    assert await open_store().generation() is None


async def test_redis_can_be_added_and_taken_away_live(open_store, redis_server):
    tiers = open_store()
    tiers.configure(settings(redis_urls=(redis_server.url,)))
    tiers.put(entry("a"))
    await until(lambda: fetch(tiers, "a"))
    tiers.configure(settings())
    assert await fetch(tiers, "a") is None
    await until(lambda: len(redis_server.call("CLIENT LIST")) == 1)


async def test_three_shards_share_the_keys_and_one_that_is_down_misses_only_its_own(open_store):
    with RedisCluster(formed=False) as cluster:
        first, second = (open_store(redis_urls=cluster.urls) for _ in range(2))
        assert await fetch(second, 0) is None
        await until(lambda: sum("not formed" in each for each in second.problems()) == 3)
        await asyncio.to_thread(cluster.form)
        await until(lambda: not first.problems() and not second.problems())

        names, bucket = range(90), key("bucket")
        for number in names:
            first.put(entry(number, buckets=(bucket,)))
        await until(lambda: finds_all(second, names))
        await until(lambda: holds(second, "redis", 90))

        async def ten_are_near():
            return len(await second.near([bucket], 10)) == 10

        await until(ten_are_near)
        await until(lambda: announce_generation(cluster.urls, 7))
        assert await until(second.generation) == 7

        lost = cluster.servers[1]
        its_own = {number for number in names if name(number) in lost.call("KEYS", "*")}
        assert 10 < len(its_own) < 50
        lost.stop()
        await until(lambda: finds_all(second, set(names) - its_own))
        assert await found(second, its_own) == set()
        await until(lambda: [f":{lost.port} " in each for each in second.problems()] == [True])

        lost.start()
        await until(lambda: not first.problems() and not second.problems())
        for number in its_own:
            first.put(entry(number))
        await until(lambda: finds_all(second, names))
        await purge(second, lambda _: False)
        assert await found(first, names) == set()
