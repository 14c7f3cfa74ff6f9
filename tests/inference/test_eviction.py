import itertools
import random
import tracemalloc

import pytest

from benchmarks.simulator.eviction import Conversations, Lru
from inference.eviction.policy import ConversationPolicy

_names = itertools.count()


def fresh(count):
    return [next(_names).to_bytes(8) for _ in range(count)]


def nothing(block):
    return False


def store(policy, blocks):
    for parent, block in zip([None, *blocks], blocks, strict=False):
        if block not in policy:
            policy.add(block, parent)


def hits(cache, prompts):
    found = 0
    for prompt in prompts:
        found += len(prompt) - len(cache.use(prompt)[0])
        cache.end(prompt)
    return found


def chats_among_single_prompts(chance, requests):
    chats = [fresh(4) for _ in range(20)]
    for _ in range(requests):
        if chance.random() < 0.75:
            yield fresh(20)
        else:
            chat = chats.pop(0) + fresh(1)
            chats.append(chat if len(chat) < 15 else fresh(4))
            yield chat


@pytest.mark.parametrize("seed", range(10))
def test_eviction_spares_heads_and_pinned_blocks_and_fails_only_when_it_must(seed):
    chance, policy = random.Random(seed), ConversationPolicy(60, 128)
    prompts, parents, held, running, refusals = [[]], {}, set(), [], 0
    for _ in range(600):
        earlier = chance.choice(prompts[-30:])
        prompt = earlier[: chance.choice([0, 2, chance.randrange(20), 20])] + fresh(3)
        prompts.append(prompt)
        parents.update(zip(prompt, [None, *prompt], strict=False))
        pinned = {*chance.sample(sorted(held), min(len(held), chance.choice([0, 3, 40]))), *prompt}
        needed = set()
        for block in pinned & held:
            while block:
                needed.add(block)
                block = parents[block]
        count = max(0, len(held | set(prompt)) - 60)

        evicted = policy.evict(count, pinned.__contains__)

        assert (evicted is None) == (len(held - needed) < count)
        if evicted is None:
            refusals += 1
        else:
            assert len(set(evicted) & (held - needed)) == len(evicted) == count
            store(policy, prompt)
            held = held.difference(evicted).union(prompt)
        running.append(prompt)
        if len(running) > 3:
            policy.visit(running.pop(chance.randrange(4)))
        assert len(policy) == len(held)
        assert all(block in policy and parents[block] in {None, *held} for block in held)
    assert refusals
    assert set(policy.evict(len(held), nothing)) == held


def test_before_it_has_learned_anything_the_oldest_prompt_goes_first():
    policy, prompts = ConversationPolicy(100, 128), [fresh(2) for _ in range(10)]
    for prompt in prompts:
        store(policy, prompt)
        policy.visit(prompt)
    assert policy.evict(20, nothing) == [block for prompt in prompts for block in prompt[::-1]]


@pytest.mark.parametrize("seed", range(3))
def test_chats_survive_a_flood_of_prompts_that_never_come_back(seed):
    prompts = list(chats_among_single_prompts(random.Random(seed), 2000))
    possible = hits(Lru(10**6), prompts)
    assert hits(Lru(400), prompts) < 0.1 * possible
    assert hits(Conversations(400, 128), prompts) > 0.7 * possible


def test_it_learns_the_opposite_where_only_first_turns_come_back():
    first_turns = [fresh(10) for _ in range(1500)]
    pairs = zip(first_turns[30:], first_turns, strict=False)
    prompts = [prompt for new, old in pairs for prompt in (new, old + fresh(10))]
    possible = hits(Lru(10**6), prompts)
    assert hits(Lru(400), prompts) == 0
    assert hits(Conversations(400, 128), prompts) > 0.7 * possible


def test_a_running_requests_blocks_go_last():
    policy, running, ended = ConversationPolicy(100, 128), fresh(3), fresh(3)
    store(policy, running)
    store(policy, ended)
    policy.visit(ended)
    assert policy.evict(6, nothing) == ended[::-1] + running[::-1]


def test_blocks_whose_request_never_ends_do_not_stay_for_ever():
    cache, lost = Conversations(50, 128), fresh(10)
    cache.use(lost)
    hits(cache, (fresh(5) for _ in range(1100)))
    assert cache.use(lost)[0] == lost


def test_adopted_blocks_go_coldest_first_and_teach_nothing():
    prompts = list(chats_among_single_prompts(random.Random(0), 300))
    orders = []
    for handed in ([], fresh(500)):
        policy = ConversationPolicy(10_000, 128)
        for block in handed:
            policy.add(block, None)
        policy.adopt(handed)
        for prompt in prompts:
            store(policy, prompt)
            policy.visit(prompt)
        order = policy.evict(len(policy), nothing)
        assert [block for block in order if block in handed] == handed[::-1]
        orders.append([block for block in order if block not in handed])
    assert orders[0] == orders[1]


def test_memory_stops_growing():
    cache, sizes = Conversations(50, 128), []
    tracemalloc.start()
    try:
        for seed in range(2):
            hits(cache, chats_among_single_prompts(random.Random(seed), 1000))
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[1] < 1.3 * sizes[0]
