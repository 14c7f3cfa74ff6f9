import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.standin.model import BLOCK, TEMPLATE, write_model
from tests.standin.replies import FORMS
from tests.support.routers import (
    CHAT,
    answered_by,
    cached_tokens,
    expected_tokens,
    fresh_text,
    request,
)
from tests.support.waiting import wait_for


def warm(router, path, body):
    """Sends a request, and waits until the router knows of its blocks."""
    name = answered_by(router.wait().post(path, body).raise_for_status())
    router.wait_for_blocks_of(name)
    return name


@pytest.mark.parametrize("path", FORMS)
def test_a_prompt_returns_to_the_pod_that_holds_it(router, path):
    body = request(path, fresh_text(1000))
    holder = warm(router, path, body)
    for _ in range(4):
        reply = router.post(path, body)
        assert answered_by(reply) == holder
        assert expected_tokens(reply) == cached_tokens(reply) == 7 * BLOCK


def test_a_chats_next_turn_follows_the_turns_before(router):
    messages = [{"role": "user", "content": fresh_text(300)}]
    holders = set()
    for _ in range(4):
        holders.add(warm(router, CHAT, {"messages": messages}))
        messages.append({"role": "assistant", "content": "Go on."})
        messages.append({"role": "user", "content": fresh_text(300)})
    reply = router.post(CHAT, {"messages": messages})
    assert holders == {answered_by(reply)}
    assert expected_tokens(reply) == cached_tokens(reply) >= 9 * BLOCK


@pytest.mark.parametrize(("length", "reused"), [(2 * BLOCK, BLOCK), (2 * BLOCK + 1, 2 * BLOCK)])
def test_the_last_token_is_never_expected_from_a_cache(router, length, reused):
    body = request("/v1/completions", list(fresh_text(400).encode()[:length]))
    warm(router, "/v1/completions", body)
    reply = router.post("/v1/completions", body)
    assert expected_tokens(reply) == cached_tokens(reply) == reused


def test_the_turns_before_an_image_are_matched(router):
    history = [{"role": "system", "content": fresh_text(600)}]
    holder = warm(router, CHAT, {"messages": [*history, {"role": "user", "content": "Hello"}]})
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    reply = router.post(CHAT, {"messages": [*history, {"role": "user", "content": [image]}]})
    assert (answered_by(reply), expected_tokens(reply)) == (holder, 4 * BLOCK)


@pytest.mark.parametrize("path", FORMS)
def test_a_burst_on_one_warm_prefix_spreads_and_the_other_pod_pulls_it(router, pods, path):
    body = request(path, fresh_text(2000))
    warm(router, path, body)
    pulled = sum(pod.client.counters().peer for pod in pods)
    for pod in pods:
        pod.set(seconds_per_token=1)
    with ThreadPoolExecutor(32) as threads:
        replies = list(threads.map(lambda _: router.post(path, body), range(32)))
    assert min(Counter(map(answered_by, replies))[pod.name] for pod in pods) >= 8
    assert {(expected_tokens(r), cached_tokens(r)) for r in replies} == {(15 * BLOCK, 15 * BLOCK)}
    assert sum(pod.client.counters().peer for pod in pods) > pulled


def test_a_prompt_goes_to_the_idle_pod_whichever_holds_it(router, pods):
    texts = {"a": fresh_text(1000), "b": fresh_text(1000)}
    for name, other in ("ba", "ab"):
        router.drain(pods, other)
        assert warm(router, CHAT, request(CHAT, texts[name])) == name
    pods[0].set(prefill_tokens_per_second=0.01)
    with router.connect(CHAT, request(CHAT, fresh_text(5000))):
        wait_for(lambda: router.pod("a").queued_tokens > 5000)
        time.sleep(0.5)  # until it is well overdue: a pod seems free just when a prompt should end
        router.drain(pods)
        for text in texts.values():
            reply = router.chat(text)
            assert (answered_by(reply), cached_tokens(reply)) == ("b", 7 * BLOCK)


def test_a_prompt_stops_counting_as_queued_once_it_is_computed(router, pods):
    router.drain(pods, "b")
    pods[0].set(seconds_per_token=600)
    for stream in (True, False):
        with router.connect(CHAT, request(CHAT, fresh_text(1000), stream=stream)):
            wait_for(lambda: (pod := router.pod("a")).in_flight and not pod.queued_tokens)
        wait_for(router.idle)


def test_with_the_context_cache_off_the_least_loaded_pod_answers(service):
    pods = service.pods("a", "b")
    router = service.router(pods)
    router.push(redis_url=None)
    text = fresh_text(1000)
    replies = [router.chat(text) for _ in range(4)]
    assert Counter(map(answered_by, replies)) == {"a": 2, "b": 2}
    assert set(map(expected_tokens, replies)) == {0}
    for pod in pods:
        pod.set(seconds_per_token=600)
    with router.stream(CHAT, request(CHAT, text)) as busy:
        for pod in pods:
            pod.reset()
        assert answered_by(busy) not in {answered_by(router.chat(text)) for _ in range(4)}


def test_old_and_new_pods_are_each_predicted_by_their_own_model(service):
    newer = write_model(service.folder / "newer", "A new preamble. " + TEMPLATE)
    pods = [
        *service.pods("old"),
        *service.pods("reweighted", weights_id="second"),
        *service.pods("new", model=newer, weights_id="third", served_names=("support-bot", "x")),
    ]
    router = service.router(pods)
    body = request(CHAT, fresh_text(1000), model="tests/tiny")
    for pod in pods:
        router.drain(pods, *(other.name for other in pods if other is not pod))
        first = router.post(CHAT, body)
        assert expected_tokens(first) == cached_tokens(first) == 0
        router.wait_for_blocks_of(pod.name)
        again = router.post(CHAT, body)
        assert expected_tokens(again) == cached_tokens(again) >= 7 * BLOCK
    assert router.problems() == ""


def test_a_pod_that_does_not_publish_its_blocks_is_reported_and_still_serves(service):
    (pod,) = service.pods("unlisted", cache=False)
    router = service.router([pod], redis_url=service.redis.url)
    assert "does not publish its blocks" in wait_for(router.problems)
    assert answered_by(router.chat("Hello")) == "unlisted"


def test_a_pod_that_disagrees_with_the_router_is_reported_with_the_cause(service):
    pods = []
    for name, fault in (("tokens", '{"lowercases": true}'), ("blocks", '{"true_block_size": 64}')):
        model = write_model(service.folder / name)
        (model / "standin.json").write_text(fault)
        pods += service.pods(name, model=model)
    router = service.router(pods)
    assert "pod tokens cannot be routed by cache: its tokenizer" in router.problems()

    router.drain(pods, "tokens")
    for _ in range(3):
        router.chat(fresh_text(400))
    wait_for(lambda: "block size (128)" in router.problems())
    pods[1].reset()
    router.chat(fresh_text(400))
    wait_for(lambda: not router.problems())
