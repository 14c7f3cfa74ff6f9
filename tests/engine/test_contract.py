"""What the router and the console rely on in a pod. The stand-in must do as real vLLM does."""

import hashlib
import json
import socket

import httpx2
import pytest
import redis
from tokenizers import Tokenizer

from inference.index import (
    INHERIT_PATH,
    POD_INFO_PATH,
    TOKENIZER_PATH,
    block_hashes,
    block_id,
    blocks_key,
)
from router.routes import ROUTES
from tests.standin.model import write_model
from tests.standin.pods import StandinPod
from tests.standin.replies import FORMS
from tests.support.redis_server import RedisServer
from tests.support.routers import CHAT, cached_tokens, fresh_text, request, running_requests
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(900)

COMPLETIONS = "/v1/completions"


@pytest.fixture(scope="module", params=["stand-in", pytest.param("vLLM", marks=pytest.mark.engine)])
def pods(request, tmp_path_factory):
    if request.param == "vLLM":
        yield request.getfixturevalue("pair").pods
        return
    model = write_model(tmp_path_factory.mktemp("contract") / "model")
    with RedisServer() as server:
        pods = [StandinPod(name, model, server.url).launch() for name in "ab"]
        try:
            yield [pod.wait() for pod in pods]
        finally:
            for pod in pods:
                pod.kill()


@pytest.fixture
def pod(pods):
    return pods[0]


def ask(pod, path, text, **fields):
    return request(path, text, model=pod.config.served_names[-1], **fields)


def fresh_tokens(count):
    return list(fresh_text(2 * count).encode()[:count])


def block_size(pod):
    return pod.client.info().block_size


def wait_until_indexed(pod, tokens, salt):
    index = redis.Redis.from_url(pod.config.context_cache.redis_url)
    blocks = [block_id(block_hash) for block_hash in block_hashes(tokens, block_size(pod), salt)]
    keys = [blocks_key(pod.client.info().incarnation, tier) for tier in ("device", "host")]
    wait_for(lambda: all(all(index.smismember(key, blocks)) for key in keys))


def test_only_the_health_probe_is_open(pod):
    with httpx2.Client(base_url=pod.url, trust_env=False) as stranger:
        assert stranger.get("/health").status_code == 200
        for path in (
            *ROUTES,
            INHERIT_PATH,
            POD_INFO_PATH,
            TOKENIZER_PATH,
            "/metrics",
            "/v1/models",
        ):
            assert stranger.get(path).status_code == stranger.post(path).status_code == 401


def test_a_pod_describes_how_it_tokenises(pods):
    first, second = (pod.client.info() for pod in pods)
    assert first.incarnation != second.incarnation
    assert first.namespace == second.namespace
    assert first.max_model_len == pods[0].config.max_model_len
    assert min(first.device_blocks, first.host_blocks, len(first.chat_template)) > 0

    exported = pods[0].http.get(TOKENIZER_PATH).content
    assert hashlib.sha256(exported).hexdigest() == first.tokenizer_digest
    text = "In 2024, 你好 the  end"
    tokens = pods[0].http.post("/tokenize", json={"prompt": text}).json()["tokens"]
    assert tokens == Tokenizer.from_str(exported.decode()).compile().encode(text).ids


def test_blocks_are_announced_and_then_served_from_the_device_and_to_a_peer(pods):
    def served_from(pod, salt):
        before = pod.client.counters()
        reply = pod.http.post(COMPLETIONS, json=ask(pod, COMPLETIONS, tokens, cache_salt=salt))
        after = pod.client.counters()
        counts = [getattr(after, t) - getattr(before, t) for t in ("device", "peer", "computed")]
        assert cached_tokens(reply) == len(tokens) - counts[-1]
        return counts

    block = block_size(pods[0])
    tokens = fresh_tokens(block + 5)
    assert served_from(pods[0], "one") == [0, 0, block + 5]
    wait_until_indexed(pods[0], tokens, "one")
    assert served_from(pods[0], "one") == [block, 0, 5]
    assert served_from(pods[1], "one") == [0, block, 5]
    assert served_from(pods[1], "another") == [0, 0, block + 5]
    wait_until_indexed(pods[1], tokens, "another")  # or the next test would count this block


def test_a_pod_counts_its_tiers_its_pulls_and_the_time_between_tokens(pods):
    info = pods[1].client.info()
    tokens = fresh_tokens(2 * info.block_size + 5)
    body = ask(pods[0], COMPLETIONS, tokens, cache_salt="one", max_tokens=4, ignore_eos=True)
    pods[0].http.post(COMPLETIONS, json=body).raise_for_status()
    wait_until_indexed(pods[0], tokens, "one")
    before = pods[1].client.counters()
    pods[1].http.post(COMPLETIONS, json=body).raise_for_status()
    wait_until_indexed(pods[1], tokens, "one")
    after = pods[1].client.counters()

    assert sum(after.between_tokens) - sum(before.between_tokens) == 3
    assert after.queued_seconds > before.queued_seconds
    token_bytes = pods[1].config.context_cache.capacity_bytes // after.host_tier.capacity
    assert after.received_bytes - before.received_bytes == 2 * info.block_size * token_bytes
    assert after.device_tier.capacity == info.device_blocks * info.block_size
    # What entered a tier either made it fuller or pushed something out.
    for old, new in (before.device_tier, after.device_tier), (before.host_tier, after.host_tier):
        assert new.held + new.evicted - old.held - old.evicted == 2 * info.block_size
        assert new.held <= new.capacity


def test_the_block_that_holds_the_last_token_is_computed_again(pod):
    block = block_size(pod)
    tokens = fresh_tokens(2 * block)
    body = ask(pod, COMPLETIONS, tokens, cache_salt="one")
    pod.http.post(COMPLETIONS, json=body).raise_for_status()
    wait_until_indexed(pod, tokens, "one")
    assert cached_tokens(pod.http.post(COMPLETIONS, json=body)) == block


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (CHAT, {"choices", "usage"}),
        (COMPLETIONS, {"choices", "usage"}),
        ("/v1/messages", {"content", "stop_reason", "usage"}),
        ("/v1/responses", {"output", "status", "usage"}),
    ],
)
def test_an_answer_has_its_routes_fields_and_the_first_served_name(pod, path, fields):
    reply = pod.http.post(path, json=ask(pod, path, "Hello")).raise_for_status()
    assert reply.headers["content-type"] == "application/json"
    assert fields <= reply.json().keys()
    assert reply.json()["model"] == pod.config.served_names[0]
    assert cached_tokens(reply) == 0


@pytest.mark.parametrize("path", FORMS)
def test_a_stream_ends_with_the_event_that_the_router_looks_for(pod, path):
    reply = pod.http.post(path, json=ask(pod, path, "Hello", stream=True)).raise_for_status()
    assert reply.headers["content-type"].startswith("text/event-stream")
    *events, rest = reply.content.split(b"\n\n")
    ends = [bool(ROUTES[path].dialect.last_event.match(event)) for event in events]
    assert (rest, ends[-1], any(ends[:-1])) == (b"", True, False)


def test_an_unknown_model_and_an_overlong_prompt_are_refused(pod):
    assert pod.http.post(CHAT, json=request(CHAT, "Hi", model="other")).status_code == 404
    overlong = pod.http.post(COMPLETIONS, json=ask(pod, COMPLETIONS, [70] * 9000))
    assert overlong.status_code == 400
    assert "context length" in overlong.json()["error"]["message"]


def test_closing_the_connection_aborts_a_request(pod):
    if isinstance(pod, StandinPod):
        pod.set(seconds_per_token=0.05)
    body = json.dumps(ask(pod, CHAT, "Hi", max_tokens=2000, ignore_eos=True))
    head = f"POST {CHAT} HTTP/1.1\r\nhost: pod\r\nauthorization: Bearer {pod.config.secret}\r\n"
    head += f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
    with socket.create_connection((pod.config.host, pod.config.port)) as caller:
        caller.sendall((head + body).encode())
        wait_for(lambda: running_requests(pod.config) == 1, seconds=30, interval=0.2)
    wait_for(lambda: running_requests(pod.config) == 0, seconds=30, interval=0.2)
