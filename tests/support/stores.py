"""Stores of the result cache, and entries for them."""

import asyncio
import hashlib
import inspect
import time

import pytest

from router.results.config import LONGEST_REDIS_TIMEOUT_MS, TierSettings
from router.results.entry import Entry
from router.results.tiers import disk, shard, store

MIB = 2**20


def key(name):
    return hashlib.md5(str(name).encode()).digest()


def entry(name, body=b"answer", ttl=3600, **fields):
    now = fields.pop("stored_at", time.time())
    defaults = {"tenant": "acme", "route": "/v1/chat/completions", "generation": 0, "used_at": now}
    return Entry(key=key(name), body=body, stored_at=now, expires_at=now + ttl, **defaults | fields)


async def until(condition, seconds=60):
    """The first true value of `condition()`, which may be a coroutine."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} stayed false for {seconds} s")
        await asyncio.sleep(0.01)


def fetch(tiers, name):
    return tiers.fetch(key(name), lambda _: True)


async def space(tiers, tier):
    return next((each for each in await tiers.spaces() if each.tier == tier), None)


async def holds(tiers, tier, entries):
    return sum(each.entries for each in await tiers.spaces() if each.tier == tier) == entries


def purging(tiers):
    return bool(tiers._purger.running)


async def purge(tiers, keep):
    tiers.purge(keep)
    await until(lambda: not purging(tiers))


def settings(**chosen):
    """Patient with Redis, so that a loaded machine does not turn hits into misses."""
    return TierSettings(**{"redis_timeout_ms": 20_000} | chosen)


def probe_as_usual(monkeypatch):
    """For a test that freezes Redis."""
    monkeypatch.setattr(shard, "LONGEST_REDIS_TIMEOUT_MS", LONGEST_REDIS_TIMEOUT_MS)


@pytest.fixture
async def open_store(monkeypatch):
    monkeypatch.setattr(store, "UPKEEP_SECONDS", 0.02)
    monkeypatch.setattr(store, "CLOSING_SECONDS", 20)
    monkeypatch.setattr(disk, "TIDY_SECONDS", 0.02)
    monkeypatch.setattr(disk, "LOOKUP_SECONDS", 20)
    # After a slow probe, lookups pass over Redis until it is heard from.
    monkeypatch.setattr(shard, "LONGEST_REDIS_TIMEOUT_MS", 20_000)
    opened = []

    def open_store(folder=None, **chosen):
        opened.append(store.Store(settings(**chosen), folder, f"router-{len(opened)}"))
        return opened[-1]

    yield open_store
    for each in opened:
        await each.close()
