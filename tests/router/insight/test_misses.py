import operator
import random
import time

import msgspec
import pytest

from router.insight.config import CAPACITY_BOUNDS
from tests.standin.model import BLOCK
from tests.support.routers import CHAT, expected_tokens, request
from tests.support.waiting import wait_for


@pytest.fixture
def text():
    """Gives new text of a token for each character, the same in every run."""
    chance = random.Random(0)
    return lambda characters: chance.randbytes(characters // 2).hex()


def chat(*turns):
    roles = ["user", "assistant"] * len(turns)
    messages = [{"role": r, "content": turn} for r, turn in zip(roles, turns, strict=False)]
    return {"messages": messages, "max_tokens": 1}


def causes_of(router, body, tenant="acme"):
    """In blocks, without the tokens after the last whole one."""
    before = msgspec.structs.asdict(router.admin.traffic().causes)
    router.post(CHAT, body, tenant).raise_for_status()
    after = msgspec.structs.asdict(router.admin.traffic().causes)
    assert 0 < after.pop("last_block") - before["last_block"] <= BLOCK
    return {name: (n - before[name]) / BLOCK for name, n in after.items() if n != before[name]}


def capacities_of(router, body):
    before = router.admin.traffic().tokens_by_capacity
    router.post(CHAT, body).raise_for_status()
    counts = map(operator.sub, router.admin.traffic().tokens_by_capacity, before, strict=False)
    return {bound: n for bound, n in zip(CAPACITY_BOUNDS, counts, strict=False) if n}


def make_known(router, body, blocks):
    wait_for(lambda: expected_tokens(router.post(CHAT, body)) == blocks * BLOCK)


def test_text_that_comes_again_behind_another_beginning_has_changed_early(service, text):
    router, manual = service.router(service.pods("a", max_model_len=2**16)), text(40_000)
    assert causes_of(router, chat(f"It is 9:59. {manual}")) == {"never_seen": 312}
    shifted = causes_of(router, chat(f"It is 10:00. {manual}"))
    assert shifted["changed_early"] == pytest.approx(312, rel=0.02)

    mixed = causes_of(router, chat(f"It is 10:01. {manual[:4000]}", "Yes.", text(4000)))
    assert mixed == pytest.approx({"changed_early": 31, "never_seen": 31}, rel=0.2)


def test_a_text_is_new_to_another_tenant_and_to_another_salt(service, text):
    router, manual = service.router(service.pods("a")), text(2000)
    router.chat(manual)
    assert causes_of(router, chat(f"Hello. {manual}"), "zenith") == {"never_seen": 15}
    assert causes_of(router, chat(f"Hi. {manual}") | {"cache_salt": "x"}) == {"never_seen": 15}


def test_new_turns_new_questions_and_a_prompt_that_repeats_itself_are_never_seen(service, text):
    router, opening = service.router(service.pods("a")), text(1000)
    make_known(router, chat(opening), 7)
    assert causes_of(router, chat(opening, "Yes.", text(1000))) == {"never_seen": 8}
    assert causes_of(router, chat(opening + text(1000))) == {"never_seen": 8}
    assert causes_of(router, chat(text(500) * 4)) == {"never_seen": 15}


def test_an_evicted_prompt_is_known_even_to_a_replica_that_never_got_it(service, text):
    pods = service.pods("a", device_blocks=8, host_blocks=8)
    first, second = service.router(pods), service.router(pods)

    def evict_and_return(router):
        old, flood = chat(text(600)), chat(text(1050))
        make_known(first, old, 4)
        make_known(first, flood, 8)
        return causes_of(router, old)

    # Tried again if the index was a moment behind.
    wait_for(lambda: evict_and_return(first) == {"evicted": 4})
    wait_for(lambda: evict_and_return(second) == {"evicted": 4})


def test_what_a_pod_that_cannot_be_pulled_from_holds_is_elsewhere(service, text):
    pods = [*service.pods("a"), *service.pods("b", weights_id="second")]
    router, body = service.router(pods), chat(text(1000))
    router.drain(pods, "b")
    make_known(router, body, 7)
    router.drain(pods, "a")
    assert causes_of(router, body) == {"elsewhere": 7}


def test_a_prompt_needs_room_for_itself_and_all_that_came_since(service, text):
    router = service.router(service.pods("a", device_blocks=8, host_blocks=8))
    bodies = [chat(text(1000)) for _ in range(3)]
    assert [capacities_of(router, body) for body in bodies] == [{}] * 3
    assert capacities_of(router, bodies[0]) == {2048: 2048 - 14 * BLOCK, 2896: 21 * BLOCK - 2048}
    assert capacities_of(router, bodies[0]) == {1024: 7 * BLOCK}


def test_replicas_measure_reuse_over_each_others_prompts(service, text):
    pods = service.pods("a")
    first, second = service.router(pods), service.router(pods)

    def return_by_the_other():
        body = chat(text(1000))
        first.post(CHAT, body)
        time.sleep(0.25)  # too short at times, and then tried again
        second.post(CHAT, chat(text(1000)))
        return capacities_of(second, body)

    both = {1024: 1024 - 7 * BLOCK, 1448: 1448 - 1024, 2048: 14 * BLOCK - 1448}
    wait_for(lambda: return_by_the_other() == both, seconds=60)


def test_a_restarted_replica_takes_what_the_pods_hold_to_fit_in_their_caches(service, text):
    router = service.router(service.pods("a"))
    bodies = [request(CHAT, text(1000)) for _ in range(2)]
    for body in bodies:
        make_known(router, body, 7)
    router.kill()
    router.launch().wait()
    wait_for(lambda: router.pod("a").host_blocks == 14)
    assert capacities_of(router, bodies[0]) == {2048: 7 * BLOCK}
