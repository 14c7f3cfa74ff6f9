"""The index against plain sets, under any order of changes."""

import asyncio
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.index import TIERS, PodRecord
from inference.publisher import Publisher
from router.blocks import BlockTable
from router.mirror import Mirror
from tests.support.waiting import wait_for

BLOCKS = [bytes([number % 3, number]) * 4 for number in range(12)]
STEPS = st.tuples(
    st.sampled_from(["add", "add", "remove", "restart", "sweep"]),
    st.integers(0, 2),
    st.sampled_from(TIERS),
    st.lists(st.sampled_from(BLOCKS)),
)


def nothing():
    return {tier: set() for tier in TIERS}


def held(table, holdings):
    return {t: {b for b in BLOCKS if table.holders(b) & holdings.bit(t)} for t in TIERS}


@given(st.lists(STEPS, max_size=30))
def test_the_table_holds_for_each_pod_what_was_added_in_its_present_life(steps):
    table = BlockTable()
    pods = [(table.enrol(), nothing()) for _ in range(3)]
    for step, number, tier, blocks in steps:
        holdings, truth = pods[number]
        match step:
            case "add":
                table.add(holdings, tier, blocks)
                truth[tier].update(blocks)
            case "remove":
                table.remove(holdings, tier, blocks)
                truth[tier].difference_update(blocks)
            case "restart":
                table.retire(holdings)
                pods[number] = table.enrol(), nothing()
            case "sweep":
                list(table.sweep())
        for holdings, truth in pods:
            assert held(table, holdings) == truth
            assert holdings.counts == {tier: len(truth[tier]) for tier in TIERS}
    list(table.sweep())
    assert len(table) == len(
        {block for _, truth in pods for tier in TIERS for block in truth[tier]}
    )


@pytest.mark.parametrize("seed", range(2))
async def test_a_router_ends_with_what_the_pod_holds_whatever_redis_loses(redis_server, seed):
    chance, truth = random.Random(seed), nothing()
    publisher = Publisher(redis_server.url, PodRecord("pod", "life", "", "127.0.0.1", 1, 0))
    mirror = Mirror(lambda: None, lambda _: None)
    mirror.connect(redis_server.url)
    copy = mirror.follow("life")
    try:
        for _ in range(200):
            tier, blocks = chance.choice(TIERS), chance.sample(BLOCKS, chance.randrange(6))
            if (draw := chance.random()) < 0.5:
                publisher.add(tier, blocks)
                truth[tier].update(blocks)
            elif draw < 0.96:
                publisher.remove(tier, blocks)
                truth[tier].difference_update(blocks)
            elif draw < 0.98:
                redis_server.call("FLUSHALL")
            else:
                redis_server.call("CLIENT", "KILL", "TYPE", "pubsub")
            await asyncio.sleep(chance.choice([0, 0.005]))
        assert any(truth.values())
        await asyncio.to_thread(wait_for, lambda: held(mirror.table, copy.holdings) == truth, 60)
    finally:
        mirror.connect(None)
        publisher.close()
