"""One service of two real vLLM pods, made through the REST API of a whole install."""

import json
import os
import secrets
from pathlib import Path

import openai
import pytest

from inference.client import PodClient
from tests.support.cluster import SMALL_MODEL, Namespace, admitted, host_settings
from tests.support.install import Deployed, Install, ask, steady_traffic
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.engine, pytest.mark.timeout(1800)]

START_SECONDS = 900
BLOCK = 32
SPEC = {
    "name": "bot",
    "model": SMALL_MODEL,
    "replicas": 2,
    "cores_per_pod": 1,
    "engine": {"max_model_len": 1024},
    "context_cache": {"capacity": "256MiB"},
}


@pytest.fixture(scope="module")
def namespace():
    with Namespace() as made:
        yield made


@pytest.fixture(scope="module")
def service(namespace, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    with Install(folder, HF_HUB_OFFLINE=1) as install:
        api = install.up().api
        region = {
            "name": "cluster",
            "title": "Cluster",
            "runtime": "kubernetes",
            "kubeconfig": namespace.kubeconfig,
            "namespace": namespace.name,
            "settings": host_settings(
                folder / "models", Path(os.environ["KEEPWARM_ENGINE_PYTHON"])
            ),
        }
        for path, body in (
            ("regions", region),
            ("workspaces", {"name": "far", "region": "cluster"}),
        ):
            reply = api.post(f"{install.url}/api/v1/{path}/", json=body)
            assert reply.status_code == 201, reply.text
        api.base_url = f"{install.url}/api/v1/workspaces/far/services/"
        # A slow cluster's nodes may not have been read by the first try.
        wait_for(lambda: api.post("", json=SPEC).is_success, 120, 1)
        service = Deployed(install, "bot")
        service.wait("Running", START_SECONDS)
        yield service


@pytest.fixture(scope="module")
def client(service, namespace):
    key = service.post("keys/", tenant="acme")["key"]
    url = namespace.url_of(service.get()["endpoint"])
    return admitted(openai.OpenAI(base_url=url, api_key=key, max_retries=0))


def fresh_prompt():
    return f"{secrets.token_hex(8)} " + "The quick brown fox jumps over the lazy dog. " * 20


def complete(client, prompt):
    """Which pod answered, and how many tokens it had to compute."""
    reply = client.completions.with_raw_response.create(model="bot", prompt=prompt, max_tokens=1)
    usage = reply.parse().usage
    assert usage.prompt_tokens > 5 * BLOCK
    computed = usage.prompt_tokens - usage.prompt_tokens_details.cached_tokens
    return reply.headers["x-keepwarm-pod"], computed


def instance_of(namespace, pod):
    found = namespace.pods("-lkeepwarm.io/role=inference")
    (instance,) = (each for each in found if each["metadata"]["name"].startswith(f"{pod}-"))
    return instance


def direct_client(namespace, pod):
    instance = instance_of(namespace, pod)
    name = instance["metadata"]["labels"]["keepwarm.io/pod"]
    config = json.loads(namespace.file_in(name, "pod.json"))
    return PodClient(f"http://{instance['status']['podIP']}:{config['port']}", config["secret"])


def test_it_answers(client):
    assert "Paris" in ask(client, "bot", "What is the capital of France?", max_tokens=16)


def test_a_prefix_computed_in_one_pod_is_pulled_by_the_other(service, namespace):
    first, second = (direct_client(namespace, pod["name"]) for pod in service.pods())

    def pulled():
        """A pod announces its blocks a moment after it has answered, and rests after a miss."""
        prompt = fresh_prompt()
        for pod in (first, first, second):
            pod.first_token("bot", prompt, "salt")
        return second.counters().peer >= 5 * BLOCK

    wait_for(pulled, 300)
    wait_for(lambda: service.get("metrics/")["prompt_tokens"]["peer"] >= 5 * BLOCK, 120, 0.5)


def test_deleting_a_pod_under_load_fails_no_request_and_its_cache_is_handed_on(client, namespace):
    prompt = fresh_prompt()
    holder, computed = complete(client, prompt)
    assert computed > 5 * BLOCK
    doomed = instance_of(namespace, holder)["metadata"]["name"]

    with steady_traffic(client, "bot", pause=0.2):
        ask(client, "bot", max_tokens=16)
        namespace.kubectl("delete", "pod", doomed)
    assert complete(client, prompt)[1] <= BLOCK


def test_a_rolling_update_keeps_the_cache_warm(service, client):
    prompt = fresh_prompt()
    assert complete(client, prompt)[1] > 5 * BLOCK
    old = {pod["name"] for pod in service.pods()}

    with steady_traffic(client, "bot", callers=1, pause=5):
        service.patch(engine={"max_num_seqs": 16})
        service.wait("Running", START_SECONDS)
    assert not old & {pod["name"] for pod in service.pods()}
    assert complete(client, prompt)[1] <= BLOCK
