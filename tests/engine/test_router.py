"""The real router in front of real vLLM."""

import anthropic
import openai
import pytest

from inference.index import block_hashes, block_id
from router.access import cache_salt
from router.prompts.registry import Predictors
from router.upstream import Upstream
from tests.standin.replies import FORMS
from tests.support.chats import CHATS
from tests.support.pods import BLOCK
from tests.support.routers import (
    CHAT,
    KEYS,
    Router,
    answered_by,
    cached_tokens,
    expected_tokens,
    fresh_text,
    prompt_tokens,
    request,
    running_requests,
)
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.engine, pytest.mark.timeout(900)]

MODEL = {"model": "small"}


@pytest.fixture(scope="module")
def pods(pair):
    return [pod.config for pod in pair.pods]


@pytest.fixture(scope="module")
def shared_router(pods, tmp_path_factory):
    with Router(tmp_path_factory.mktemp("router"), pods, patient=True) as router:
        yield router


@pytest.fixture
def router(shared_router, pods):
    yield shared_router
    shared_router.drain(pods)
    assert shared_router.problems() == ""


def a_few_blocks():
    return fresh_text(160)


def until_expected(router, path, body, tenant="acme"):
    """Repeats a request until the index has caught up with all its blocks."""

    def hit():
        reply = router.post(path, body, tenant).raise_for_status()
        reusable = (prompt_tokens(reply) - 1) // BLOCK * BLOCK
        return reply if expected_tokens(reply) >= reusable else None

    return wait_for(hit, seconds=60)


def test_the_openai_client_chats_completes_and_responds(router):
    client = openai.OpenAI(base_url=f"{router.url}/v1", api_key=KEYS["acme"], max_retries=0)
    name, model_id = (model.id for model in client.models.list())
    ask = request(CHAT, "What is the capital of France?", max_tokens=8, temperature=0)
    assert "France" in client.chat.completions.create(model=name, **ask).choices[0].message.content
    chunks = list(client.chat.completions.create(model=model_id, stream=True, **ask))
    assert "France" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert chunks[-1].choices[0].finish_reason
    greedy = {"model": name, "temperature": 0}  # a sampled answer may end at once
    assert client.completions.create(prompt="One, two,", max_tokens=2, **greedy).choices[0].text
    events = list(client.responses.create(input="Hi", max_output_tokens=3, stream=True, **greedy))
    assert events[-1].response.usage.output_tokens == 3
    with pytest.raises(openai.BadRequestError, match="max_tokens"):
        client.chat.completions.create(model=name, **ask | {"max_tokens": 10**6})


def test_the_anthropic_client_streams_and_counts(router):
    client = anthropic.Anthropic(base_url=router.url, api_key=KEYS["acme"], max_retries=0)
    ask = {"messages": [{"role": "user", "content": "Count to twenty."}], **MODEL}
    with client.messages.stream(max_tokens=3, extra_body={"temperature": 0}, **ask) as stream:
        message = stream.get_final_message()
    assert (message.stop_reason, bool(message.content[0].text)) == ("max_tokens", True)
    usage = message.usage
    counted = usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens
    assert client.messages.count_tokens(**ask).input_tokens == counted
    with pytest.raises(anthropic.AuthenticationError):
        client.with_options(api_key="wrong").messages.create(max_tokens=3, **ask)


async def test_a_pods_own_tokenizer_and_template_give_the_tokens_that_it_runs(pair):
    pod = pair.pods[0]
    upstream = Upstream(pod.url, pod.secret)
    predictor = await Predictors().get(pod.client.info(), upstream)
    upstream.close("the test has its tokenizer")
    for name in ("non-ASCII text", "special tokens in text", "content as parts", "tool results"):
        body = CHATS[name] | {"max_tokens": 1, "return_token_ids": True, "cache_salt": "s"}
        ran = pod.http.post(CHAT, json=body).raise_for_status().json()["prompt_token_ids"]
        assert predictor.encode(predictor.template.render(body)[0]) == ran
        prompt = predictor.prompt("chat", body)
        assert prompt.tokens == len(ran)
        assert prompt.blocks == [block_id(h) for h in block_hashes(ran, BLOCK, "s")]


@pytest.mark.parametrize("path", FORMS)
def test_each_route_is_routed_by_cache_and_keeps_tenants_apart(router, pods, path):
    body = request(path, a_few_blocks(), max_tokens=1)
    assert cached_tokens(router.post(path, body).raise_for_status()) == 0
    own = until_expected(router, path, body)
    assert expected_tokens(own) == cached_tokens(own) >= 3 * BLOCK

    router.drain(pods, *(pod.name for pod in pods if pod.name != answered_by(own)))
    foreign = router.post(path, body, "zenith").raise_for_status()
    assert expected_tokens(foreign) == cached_tokens(foreign) == 0


def test_a_tenant_pulls_its_own_blocks_from_a_peer_and_nobody_elses(router, pair, pods):
    body = request(CHAT, a_few_blocks(), max_tokens=1)
    router.drain(pods, pods[1].name)
    reply = until_expected(router, CHAT, body | {"return_token_ids": True})
    salt = cache_salt(pair.secret, "acme", None)
    pair.pods[0].wait_until_shared(reply.json()["prompt_token_ids"], salt)
    router.drain(pods, pods[0].name)
    pulled = pair.pods[1].client.counters().peer
    assert cached_tokens(router.post(CHAT, body, "zenith")) == 0
    own = router.post(CHAT, body)
    assert expected_tokens(own) == cached_tokens(own) >= 3 * BLOCK
    assert pair.pods[1].client.counters().peer == pulled + cached_tokens(own)


def test_a_clients_transfer_parameters_cannot_replace_the_prompt(router, pair):
    body = request(CHAT, "Hello", kv_transfer_params={"prompt_token_ids": [11, 12, 13]})
    assert pair.pods[0].http.post(CHAT, json=body).json()["usage"]["prompt_tokens"] == 3
    assert router.post(CHAT, body).json()["usage"]["prompt_tokens"] > 3


@pytest.mark.parametrize("stream", [False, True], ids=["before the headers", "in mid-stream"])
def test_the_engine_aborts_the_requests_of_clients_that_leave(router, pods, stream):
    # Left to run, these would take many times longer than the wait below.
    body = request(CHAT, "Go on.", 2000, ignore_eos=True, stream=stream)
    callers = [router.connect(CHAT, body) for _ in range(20)]
    try:
        wait_for(lambda: sum(map(running_requests, pods)) == 20, seconds=60, interval=0.5)
        if stream:
            assert all(caller.recv(12) == b"HTTP/1.1 200" for caller in callers)
    finally:
        for caller in callers:
            caller.close()
    wait_for(lambda: not any(map(running_requests, pods)), seconds=30, interval=0.5)
    wait_for(router.idle)
