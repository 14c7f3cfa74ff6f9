"""Which tier serves a prompt, by the engine's counters, and that the answer is the same."""

import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from benchmarks.pods import random_prompt
from inference.index import PodRecord, block_hashes, block_id, blocks_key
from inference.peers.wire import Credentials
from inference.publisher import Publisher
from tests.support.pods import BLOCK, BLOCK_BYTES, DEVICE_BLOCKS, HOST_BLOCKS, Peer
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.engine, pytest.mark.timeout(600)]

# Takes the whole device cache, so sending it pushes every other prompt out to the host tier.
FILLER = random_prompt((DEVICE_BLOCKS - 1) * BLOCK + 1)


def test_a_long_prompt_gets_the_same_answer_from_each_tier(pair):
    first, second = pair.pods  # started with different PYTHONHASHSEED
    prompt = random_prompt(2000)
    with ThreadPoolExecutor() as threads:
        threads.submit(first.ask, FILLER)  # computed meanwhile, to save time
        assert second.ask(prompt).tokens_from == {"computed": 2000}
    second.wait_until_shared(prompt)
    device = second.ask(prompt)
    peer = first.ask(prompt)
    first.ask(FILLER)
    host = first.ask(prompt)
    assert device.tokens_from == {"device": 1984, "computed": 16}
    assert peer.tokens_from == {"peer": 1984, "computed": 16}
    assert host.tokens_from == {"host": 1984, "computed": 16}
    assert len(device.logprobs) == 4
    assert device.logprobs == host.logprobs == peer.logprobs


def test_of_two_cold_prompts_one_is_answered_before_the_other_is_computed(pair):
    pod, events = pair.pods[0], []

    def ask(name):
        body = {"prompt": random_prompt(900), "max_tokens": 3, "ignore_eos": True, "stream": True}
        with pod.http.stream("POST", "/v1/completions", json=body) as reply:
            events.extend(name for line in reply.iter_lines() if line.startswith("data: {"))

    with ThreadPoolExecutor() as threads:
        list(threads.map(ask, "ab"))
    # vLLM's own scheduler takes them in turns, and both wait for all the tokens.
    assert "".join(events) in ("aaabbb", "bbbaaa")


def test_one_new_prompt_sent_straight_to_a_pod_three_times_at_once_is_computed_once(pair):
    pod, prompt = pair.pods[0], random_prompt(640)
    before = pod.client.counters().computed
    body = {"prompt": [prompt] * 3, "max_tokens": 1}
    pod.http.post("/v1/completions", json=body).raise_for_status()
    assert pod.client.counters().computed - before < 1.5 * len(prompt)


def test_host_and_peer_hits_answer_as_a_device_hit_does_around_a_block_boundary(pair):
    first, second = pair.pods
    cached_by_length = {BLOCK - 1: 0, BLOCK: 0, BLOCK + 1: BLOCK, 2 * BLOCK: BLOCK}
    prompts = {length: random_prompt(length) for length in cached_by_length}
    answers = {}
    for length, prompt in prompts.items():
        first.ask(prompt)
        first.wait_until_shared(prompt)
        answers[length] = {"device": first.ask(prompt), "peer": second.ask(prompt)}
    first.ask(FILLER)
    for length, cached in cached_by_length.items():
        answers[length]["host"] = first.ask(prompts[length])
        for tier, answer in answers[length].items():
            hit = {tier: cached} if cached else {}
            assert answer.tokens_from == hit | {"computed": length - cached}
            assert answer.logprobs == answers[length]["device"].logprobs


def test_of_a_prefix_larger_than_the_host_cache_what_fits_is_pulled_and_stays(pair):
    first, second = pair.pods
    first.ask(FILLER)
    first.wait_until_shared(FILLER)
    fits = HOST_BLOCKS[1]
    answer = second.ask(FILLER)
    assert answer.tokens_from == {"peer": fits * BLOCK, "computed": len(FILLER) - fits * BLOCK}
    second.wait_until_shared(FILLER[: fits * BLOCK])
    assert not any(second.announces(FILLER, "host")[fits:])


def test_tenants_share_no_block_in_any_tier(pair):
    first, second = pair.pods
    prompt = random_prompt(BLOCK + 1)
    cold = {"computed": BLOCK + 1}
    first.ask(prompt, "acme")
    first.wait_until_shared(prompt, "acme")
    assert first.ask(prompt, "beta").tokens_from == cold
    assert first.ask(prompt, "acme").tokens_from == {"device": BLOCK, "computed": 1}
    assert second.ask(prompt, "gamma").tokens_from == cold
    assert second.ask(prompt, "acme").tokens_from == {"peer": BLOCK, "computed": 1}
    first.ask(FILLER)
    assert first.ask(prompt, "delta").tokens_from == cold
    assert first.ask(prompt, "acme").tokens_from == {"host": BLOCK, "computed": 1}


def test_the_index_follows_both_tiers_under_the_hashes_that_routers_compute(pair):
    first, second = pair.pods
    first.ask(FILLER)
    first.wait_until_shared(FILLER)
    prompt = random_prompt(2 * BLOCK + 1)
    second.ask(prompt)
    for tier in ("device", "host"):
        wait_for(lambda tier=tier: second.announces(prompt, tier) == [True, True])
    second.ask(FILLER)  # larger than both of its caches
    for tier in ("device", "host"):
        wait_for(lambda tier=tier: second.announces(prompt, tier) == [False, False])
    # Whatever mix of device hits and pulls that took, the host tier has the prefix without a gap.
    second.wait_until_shared(FILLER[: HOST_BLOCKS[1] * BLOCK])


def test_a_prompt_pushed_out_of_the_host_cache_loses_its_tail_first(pair):
    first, second = pair.pods
    first.ask(FILLER)
    first.wait_until_shared(FILLER)
    prompt = random_prompt(2 * BLOCK + 1)
    second.ask(prompt[: BLOCK + 1])
    # Its head is a device hit, and only its tail is new to the host tier.
    assert second.ask(prompt).tokens_from == {"device": BLOCK, "computed": BLOCK + 1}
    second.wait_until_shared(prompt)
    almost_all = FILLER[: (HOST_BLOCKS[1] - 1) * BLOCK + 1]
    second.ask(almost_all)
    second.wait_until_shared(almost_all)
    assert second.announces(prompt, "host") == [True, False]


@contextlib.contextmanager
def announced_peer(pair, prompt, fault):
    """A peer that claims the prompt. Its blocks are noise, so using any would change the answer."""
    namespace = pair.pods[0].client.info().namespace
    hashes = list(block_hashes(prompt, BLOCK, salt=fault))
    keys = [block_hash + bytes(4) for block_hash in hashes]
    credentials = Credentials(pair.secret, namespace)
    # Past the first block, so that one block arrives whole.
    with Peer(credentials, keys, BLOCK_BYTES, fault, after=BLOCK_BYTES + 1000) as peer:
        record = PodRecord(fault, fault, namespace, *peer.address, sequence=0)
        with (
            contextlib.closing(Publisher(pair.redis_url, record)) as publisher,
            redis.Redis.from_url(pair.redis_url) as index,
        ):
            publisher.add("host", map(block_id, hashes))
            wait_for(lambda: index.exists(blocks_key(fault, "host")))
            yield peer


@pytest.fixture(scope="module")
def cold_run(pair):
    prompt = random_prompt(6 * BLOCK + 1)
    return prompt, pair.pods[0].ask(prompt, "cold")


@pytest.mark.parametrize(
    "fault", ["closes_early", "stalls", "trickles", "sends_a_wrong_byte", "evicts_while_sending"]
)
def test_after_a_failed_pull_the_prompt_is_computed_as_in_a_cold_run(pair, cold_run, fault):
    prompt, cold = cold_run
    with announced_peer(pair, prompt, fault) as peer:
        answer = pair.pods[0].ask(prompt, fault)
    assert peer.struck.is_set()
    assert answer.tokens_from == {"computed": len(prompt)}
    assert answer.logprobs == cold.logprobs


def test_with_redis_frozen_prompts_are_computed_and_afterwards_pulled_again(pair):
    first, second = pair.pods
    prompt = random_prompt(BLOCK + 1)
    pair.redis.process.send_signal(signal.SIGSTOP)
    try:
        assert first.ask(prompt).tokens_from == {"computed": BLOCK + 1}
    finally:
        pair.redis.process.send_signal(signal.SIGCONT)
    first.wait_until_shared(prompt)

    def first_pod_pulls():
        other = random_prompt(BLOCK + 1)
        second.ask(other)
        second.wait_until_shared(other)
        return "peer" in first.ask(other).tokens_from

    wait_for(first_pod_pulls, seconds=60)
