"""Vision, embedding and ranking models on real vLLM, behind the real router."""

import base64
import contextlib
import functools
import io
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import openai
import psutil
import pytest
import redis
from PIL import Image

from benchmarks.pods import TIER_NAMES, random_prompt, running
from deployments.fit.sizing import size_embedder
from deployments.weights.hub import describe_hub_model
from inference.index import blocks_key
from router.results.config import ResultCacheSettings
from tests.standin.model import write_embedder
from tests.standin.pods import StandinPod
from tests.support.catalogue_pods import catalogue_pod
from tests.support.pods import BLOCK
from tests.support.redis_server import RedisServer
from tests.support.routers import CHAT, KEYS, Router, request, running_requests
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.engine, pytest.mark.timeout(900)]

# So short that two other prompts empty the device tier.
SHORT = {
    "engine": {"max_model_len": 256, "device_cache": "7MiB"},
    "context_cache": {"capacity": "128MiB"},
}


@pytest.fixture(scope="module")
def pods(tmp_path_factory):
    with RedisServer() as index:
        configs = [
            catalogue_pod("seeing", "SmolVLM-256M-Instruct", index.url, 0, **SHORT),
            catalogue_pod("embedding", "paraphrase-multilingual-MiniLM-L12-v2", None, 1),
            catalogue_pod("ranking", "ms-marco-MiniLM-L6-v2", None, 1),
        ]
        with running(configs, tmp_path_factory.mktemp("models")) as started:
            yield {pod.config.name: pod for pod in started}


@pytest.fixture
def router_for(pods, tmp_path):
    routers = []

    def start(name, caches_results=True):
        config = pods[name].config
        routers.append(Router(tmp_path, [config], patient=True).launch())
        routers[-1].http.timeout = 600  # an image takes long without 16-bit arithmetic
        cache = ResultCacheSettings(answers=config.weights_id) if caches_results else None
        routers[-1].wait().push(result_cache=cache)
        return routers[-1]

    yield start
    for router in routers:
        router.kill()


def about_a_new_image(**part):
    """Always the same words, after an image of the same size that nobody has sent before."""
    png = io.BytesIO()
    Image.frombytes("RGB", (4, 4), os.urandom(48)).resize((64, 64)).save(png, "PNG")
    url = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    content = [
        {"type": "image_url", "image_url": {"url": url}, **part},
        {"type": "text", "text": "Which colours are these?"},
    ]
    messages = [{"role": "user", "content": content}]
    return {"messages": messages, "max_tokens": 1, "temperature": 0, "logprobs": True}


def blank_image(path, size):
    png = io.BytesIO()
    Image.new("1", size).save(png, "PNG")
    data = base64.b64encode(png.getvalue()).decode()
    if path == CHAT:
        return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def logprob(reply):
    return reply.json()["choices"][0]["logprobs"]["content"][0]["logprob"]


def is_hit(reply):
    return bool(re.match(r"keepwarm; hit\b", reply.raise_for_status().headers["Cache-Status"]))


def test_no_tier_of_the_context_cache_mixes_up_images_or_tenants(pods, router_for):
    pod, router = pods["seeing"], router_for("seeing", caches_results=False)
    index = redis.Redis.from_url(pod.config.context_cache.redis_url)
    offered = blocks_key(pod.client.info().incarnation, "host")

    def reused(body, tenant="acme"):
        before = pod.client.counters()
        router.post(CHAT, body, tenant).raise_for_status()
        after = pod.client.counters()
        tokens = {tier: getattr(after, tier) - getattr(before, tier) for tier in TIER_NAMES}
        return {tier: count for tier, count in tokens.items() if count and tier != "computed"}

    def is_new(body, tenant="acme"):
        """Peers find blocks by their names in the index, so those must be new too."""
        names = index.scard(offered)
        return not reused(body, tenant) and wait_for(lambda: index.scard(offered) == names + 2, 30)

    own = about_a_new_image(uuid="photo")
    assert is_new(own)
    assert reused(own) == {"device": 2 * BLOCK}
    assert is_new(about_a_new_image(uuid="photo"))
    assert is_new(own, "zenith")

    for _ in range(2):
        pod.ask(prompt := random_prompt(250), answer_tokens=1)
        pod.wait_until_shared(prompt)
    assert is_new(about_a_new_image(uuid="photo"))
    assert reused(own) == {"host": 2 * BLOCK}
    assert router.problems() == ""


def test_the_result_cache_mixes_up_neither_images_nor_tenants(router_for):
    router = router_for("seeing")
    own, other = about_a_new_image(uuid="photo"), about_a_new_image(uuid="photo")
    first = router.post(CHAT, own)
    strangers = [router.post(CHAT, other, "zenith"), router.post(CHAT, other)]
    assert not any(map(is_hit, (first, *strangers)))
    assert logprob(strangers[0]) != logprob(first) != logprob(strangers[1])
    again = router.post(CHAT, own)
    assert (is_hit(again), logprob(again)) == (True, logprob(first))


@pytest.mark.parametrize("sides", [[14_000], [7_100] * 3], ids=["one", "together"])
def test_too_many_pixels_are_refused_in_the_callers_format_and_a_photo_is_not(router_for, sides):
    router = router_for("seeing", caches_results=False)

    def ask(path, *sizes):
        parts = [blank_image(path, size) for size in sizes]
        return router.post(path, request(path, parts, max_tokens=1))

    for path in (CHAT, "/v1/messages"):
        refused = ask(path, *((side, side) for side in sides))
        assert refused.status_code == 400
        assert "150,000,000 pixels together" in refused.json()["error"]["message"]
        assert (refused.json().get("type") == "error") == (path == "/v1/messages")
    if len(sides) == 1:
        assert ask(CHAT, (4032, 3024)).status_code == 200


def test_a_fetched_image_may_have_32_mib(router_for, tmp_path):
    router = router_for("seeing", caches_results=False)
    router.push(media_domains=("127.0.0.1",))
    (served := tmp_path / "media").mkdir()
    Image.new("RGB", (64, 64)).save(served / "image.png")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=served)

    def ask(size):
        os.truncate(served / "image.png", size)  # which pads it
        url = f"http://127.0.0.1:{server.server_port}/image.png"
        parts = [{"type": "image_url", "image_url": {"url": url}}]
        return router.post(CHAT, request(CHAT, parts, max_tokens=1))

    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            allowed, refused = ask(32 * 2**20), ask(32 * 2**20 + 1)
        finally:
            server.shutdown()
    assert (allowed.status_code, refused.status_code) == (200, 422), refused.text
    assert "SIZE_MB=32" in refused.json()["error"]["message"]


def test_embeddings_cached_item_by_item_equal_those_computed_together(pods, router_for):
    pod, router = pods["embedding"], router_for("embedding")
    client = openai.OpenAI(base_url=f"{router.url}/v1", api_key=KEYS["acme"], max_retries=0)
    texts = ["The oven is hot.", "今天天气怎么样", "A much longer sentence, about bread and flour."]

    def computed_by(inputs):
        before = pod.client.counters().computed
        reply = client.embeddings.create(model="embedding", input=inputs)
        return reply, pod.client.counters().computed - before

    _, alone = computed_by(texts[1:2])
    mixed, the_others = computed_by(texts)
    direct = pod.http.post("/v1/embeddings", json={"input": texts}).raise_for_status().json()
    assert 0 < alone == direct["usage"]["prompt_tokens"] - the_others
    assert [item.index for item in mixed.data] == [0, 1, 2]
    for item, uncached in zip(mixed.data, direct["data"], strict=True):
        assert item.embedding == pytest.approx(uncached["embedding"], abs=1e-4)
    assert computed_by(texts)[1] == 0
    assert router.problems() == ""


def test_the_cross_encoder_ranks_and_a_repeat_is_a_hit(router_for):
    router = router_for("ranking")
    documents = ["Bread is baked in an oven.", "Paris is the capital of France."]
    body = {"query": "What is the capital of France?", "documents": documents}
    first, again = router.post("/v1/rerank", body), router.post("/v1/rerank", body)
    assert (is_hit(first), is_hit(again)) == (False, True)
    assert [result["index"] for result in first.json()["results"]] == [1, 0]
    assert again.json()["results"] == first.json()["results"]
    assert not is_hit(router.post("/v1/rerank", body | {"documents": documents[::-1]}))


def test_the_embedder_stays_within_the_memory_that_is_reserved_for_it(pods):
    pod = pods["embedding"]
    pod.http.post("/v1/embeddings", json={"input": ["bread and oven " * 25] * 8}).raise_for_status()
    processes = psutil.Process(pod.process.pid).children(recursive=True)
    reserved = size_embedder(describe_hub_model(pod.config.served_names[-1], None)).pod.memory
    assert sum(process.memory_full_info().pss for process in processes) <= reserved


def outline(value):
    """A reply's fields and their types."""
    if isinstance(value, dict):
        return {name: outline(item) for name, item in value.items()}
    return [len(value), outline(value[0])] if isinstance(value, list) else type(value)


def test_the_stand_in_pools_in_vllms_shapes(pods, tmp_path):
    standin = StandinPod("standin", write_embedder(tmp_path / "model"), None).launch()
    pair = ["one", "two"]
    try:
        for name, path, body in (
            ("embedding", "/v1/embeddings", {"input": "one"}),
            ("embedding", "/v1/embeddings", {"input": [5, 6], "encoding_format": "base64"}),
            ("embedding", "/v1/embeddings", {"input": [[5], [6, 7]]}),
            ("ranking", "/classify", {"input": pair}),
            ("ranking", "/score", {"queries": "one", "documents": pair}),
            ("ranking", "/v2/rerank", {"query": "one", "documents": pair, "top_n": 1}),
        ):
            real, own = (pod.http.post(path, json=body) for pod in (pods[name], standin.wait()))
            assert outline(own.json()) == outline(real.raise_for_status().json())
    finally:
        standin.kill()


def test_an_answer_that_a_stop_cuts_short_is_an_error_and_so_is_never_cached(pods):
    """This ends the pod, so it comes last."""
    pod, long = pods["seeing"], request(CHAT, "Go on.", 240, ignore_eos=True)
    with ThreadPoolExecutor() as caller:
        cut_short = caller.submit(pod.http.post, CHAT, json=long)
        wait_for(lambda: running_requests(pod.config), seconds=60)
        pod.process.terminate()
    with contextlib.suppress(httpx2.TransportError):  # vLLM may end before it has said so
        assert cut_short.result().status_code == 500
