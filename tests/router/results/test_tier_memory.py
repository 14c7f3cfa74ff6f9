import gc
import os
import random
import time
import tracemalloc

import pytest

from router.results.tiers import record
from router.results.tiers.backlog import BACKLOG_BYTES, Backlog
from router.results.tiers.memory import GHOST_BYTES, IDLE_SECONDS, MemoryTier
from tests.support.stores import MIB, entry, key


def tier(limit, headroom=0):
    sunk = []
    memory = MemoryTier(sunk.append)
    memory.limit_bytes, memory.headroom_bytes = limit, headroom
    return memory, sunk


def hit(memory, name):
    memory.get(key(name)).hits += 1
    memory.touch(key(name))


@pytest.mark.parametrize("earlier_hits", [0, 1])
def test_a_scan_does_not_flush_the_entries_that_are_hit(earlier_hits):
    memory, _ = tier(MIB)
    for name in range(100):
        memory.add(entry(name, bytes(4000)))
        hit(memory, name)
    for name in range(100, 5000):
        memory.add(entry(name, bytes(4000), hits=earlier_hits))
    assert all(memory.get(key(name)) for name in [*range(100), 4999])
    assert memory.get(key(100)) is None


def test_a_new_hot_set_replaces_the_old_one_whose_hits_sink():
    memory, sunk = tier(MIB)
    for name in range(1000):
        memory.add(entry(name, bytes(4000)))
        hit(memory, name)
    assert all(memory.get(key(name)) for name in range(900, 1000))
    assert [(each.key, each.hits) for each in sunk[:2]] == [(key(0), 1), (key(1), 1)]


def test_an_entry_larger_than_the_tier_only_removes_the_one_that_it_replaces():
    memory, _ = tier(MIB)
    memory.add(entry("other"))
    memory.add(entry("large"))
    memory.add(entry("large", bytes(MIB)))
    assert [each.key for each in memory.entries()] == [key("other")]


async def test_idle_entries_sink_and_used_ones_stay():
    memory, sunk = tier(MIB)
    now = time.time()
    memory.add(entry("idle", used_at=now - IDLE_SECONDS - 1))
    memory.add(entry("used"))
    await memory.sweep(now)
    assert [each.key for each in sunk] == [key("idle")]
    assert [each.key for each in memory.entries()] == [key("used")]


@pytest.mark.parametrize(
    ("headroom", "ttl", "ghost_hits"), [(MIB, 60, 1), (0, 60, 0), (MIB // 10, 60, 0), (MIB, 0, 0)]
)
def test_a_ghost_counts_only_if_a_tier_that_is_allowed_would_have_hit(headroom, ttl, ghost_hits):
    memory, _ = tier(MIB, headroom)
    for name in range(300):
        memory.add(entry(name, bytes(4000), ttl=ttl))
    memory.add(entry(0))
    assert memory.ghost_hits == ghost_hits


@pytest.mark.parametrize("buckets", [0, 16])
def test_the_bytes_counted_are_the_bytes_taken(buckets):
    memory, _ = tier(MIB, headroom=64 * MIB)
    gc.collect()  # empties the free lists, whose objects would not be traced
    tracemalloc.start()
    for name in range(3000):
        fields = {"buckets": tuple(os.urandom(16) for _ in range(buckets)), "tags": ("a-tag",)}
        made = entry(name, bytes(100), rules=bytes(16), prompt_tokens=1000, **fields)
        memory.add(record.decode(record.encode(made), made.key))
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0.7 * memory.used_bytes < taken < memory.used_bytes <= MIB


@pytest.mark.parametrize("seed", range(5))
async def test_the_accounts_hold_whatever_is_done(seed):
    draw = random.Random(seed)
    memory, _ = tier(100_000, headroom=100_000)
    buckets, latest = [key(f"bucket {number}") for number in range(4)], {}
    for _ in range(3000):
        name, action = draw.randrange(150), draw.random()
        if action < 0.5:
            body = bytes(draw.choice([0, 100, 1000, 1000, 9000, 150_000]))
            chosen = tuple(draw.sample(buckets, draw.randrange(3)))
            latest[key(name)] = entry(name, body, buckets=chosen, hits=draw.randrange(3))
            memory.add(latest[key(name)])
        elif action < 0.98:
            memory.touch(key(name))
        elif action < 0.99:
            await memory.purge(lambda _: draw.random() < 0.5)
        else:
            memory.limit_bytes = draw.choice([1, 30_000, 100_000, 300_000])
            await memory.sweep(time.time())
        held = memory.entries()
        assert all(each is latest[each.key] is memory.get(each.key) for each in held)
        assert len(held) == len(memory) == len({each.key for each in held})
        ghost_bytes = memory.used_bytes - sum(map(record.footprint, held))
        assert ghost_bytes >= 0 and ghost_bytes % GHOST_BYTES == 0
        assert 0 <= memory.protected_bytes <= memory.used_bytes <= memory.limit_bytes
        for bucket in buckets:
            named = memory.neighbours([bucket])
            assert named.total() <= record.BUCKET_ENTRIES
            assert all(bucket in memory.get(each).buckets for each in named)
    await memory.purge(lambda _: False)
    assert (memory.used_bytes, memory.protected_bytes, len(memory)) == (0, 0, 0)


def test_waiting_writes_are_bounded_and_new_answers_come_before_hit_counts():
    backlog = Backlog()
    for name in range(100):
        backlog.add(entry(name, bytes(MIB)), replace=True)
    backlog.add(entry("sinking", bytes(MIB)), replace=False)
    waiting = [write.entry for write in backlog.take(100 * MIB)]
    assert BACKLOG_BYTES / 2 < sum(len(each.body) for each in waiting) <= BACKLOG_BYTES
    assert waiting[-1].key == key(99)


def test_a_waiting_answer_is_not_replaced_by_an_older_one_that_sinks():
    backlog, new = Backlog(), entry("a", b"new")
    backlog.add(new, replace=True)
    backlog.add(entry("a", b"old", stored_at=new.stored_at - 1, hits=9), replace=False)
    assert backlog.take(MIB) == [(new, True)]


def test_a_record_with_any_byte_changed_or_missing_is_no_entry():
    stored = entry("a")
    whole = record.encode(stored)
    assert record.decode(whole, stored.key) == stored
    assert record.decode(whole, key("b")) is None
    for at in range(len(whole)):
        changed = whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]
        assert record.decode(changed, stored.key) is None
        assert record.decode(whole[:at], stored.key) is None
