"""What the result cache needs of a service: its shards, its embedder, and `answers`."""

import json
from pathlib import Path

import pytest

from deployments import actions, allocation, configs
from deployments.errors import Refused
from deployments.models import Role, Status
from deployments.weights import lookup
from inference.config.command import engine_environment
from tests.standin.model import SHAPE, write_embedder

EMBEDDER_FILES = {"config.json": json.dumps(SHAPE | {"architectures": ["BertModel"]}).encode()}


def with_cache(service, **settings):
    return actions.update(service, {"result_cache": {"enabled": True} | settings})


@pytest.fixture
def embedder(model):
    return str(write_embedder(Path(model).with_name("embedder")))


@pytest.mark.parametrize(
    ("patch", "changes"),
    [
        ({"engine": {"dtype": "float32"}}, True),
        ({"engine": {"max_model_len": 1024}}, True),
        ({"engine": {"tool_call_parser": "hermes"}}, True),
        ({"engine": {"reasoning_parser": "qwen3"}}, True),
        ({"engine": {"args": ["--seed", "7"]}}, True),
        ({"replicas": 2, "router": {"replicas": 2}}, False),
        ({"engine": {"device_cache": "1GiB"}, "context_cache": {"enabled": False}}, False),
        ({"result_cache": {"enabled": True, "ttl": "5m"}}, False),
    ],
)
def test_answers_change_only_with_a_setting_that_can_change_one(service, patch, changes):
    before = configs.answers(service)
    assert (configs.answers(actions.update(service, patch)) != before) == changes


def test_answers_outlast_a_restart_and_change_as_soon_as_a_folders_files_do(service, model):
    before = configs.answers(service)
    assert configs.answers(actions.restart(service)) == before
    Path(model, "model.safetensors").write_bytes(b"other weights")
    assert configs.answers(service) != before


def test_answers_change_with_a_hub_models_revision(workspace, hub):
    old, _ = hub.publish("acme/model"), hub.publish("acme/model")
    service = actions.deploy(workspace, {"name": "a", "model": "acme/model"})
    assert configs.answers(actions.update(service, {"revision": old})) != configs.answers(service)


def test_switching_the_cache_on_replaces_no_pod_router_or_redis(service, embedder):
    changed = with_cache(service, match="semantic", embedder=embedder, shards=3, memory="1GiB")
    for role in (Role.INFERENCE, Role.ROUTER, Role.REDIS):
        assert configs.fingerprint(changed, role) == configs.fingerprint(service, role)


def test_a_cache_that_would_fit_only_by_shrinking_running_pods_is_refused(workspace, model):
    spec = {"name": "a", "model": model}
    service = actions.deploy(workspace, spec)
    free = 16 * 2**30 - service.sizing.pod.memory - service.beside_pods.memory
    just_too_much = f"{free - service.spec.result_cache.redis_memory + 1}B"
    with pytest.raises(Refused, match="Make the result cache smaller"):
        with_cache(service, memory=just_too_much)
    assert with_cache(actions.stop(service), memory=just_too_much).sizing != service.sizing


def test_shards_have_addresses_that_nobody_else_is_given(workspace, model):
    cache = {"enabled": True, "shards": 3}
    services = [
        actions.deploy(workspace, {"name": name, "model": model, "result_cache": cache})
        for name in "ab"
    ]
    pods = [allocation.add_pod(services[0], role) for role in (Role.ROUTER, *[Role.RESULTS] * 3)]
    assert [pod.address for pod in pods[1:]] == services[0].shard_addresses
    addresses = [a for s in services for a in (s.address, s.redis_address, *s.shard_addresses)]
    assert len({pods[0].address, *addresses}) == 11
    assert len(configs.result_redis_urls(services[0])) == 3
    assert configs.result_redis_urls(with_cache(services[0], enabled=False)) == ()


def test_an_embedder_that_is_missing_or_embeds_nothing_is_refused_by_field(service, hub, model):
    for name, message in (("acme/missing", "Check the spelling"), (model, "not an embedding")):
        with pytest.raises(Refused, match=message) as refused:
            with_cache(service, match="semantic", embedder=name)
        assert list(refused.value.errors) == ["result_cache.embedder"]
    assert not with_cache(service, match="exact", embedder="acme/missing").embedder


def test_the_embedder_stays_at_its_revision(service, hub):
    commit = hub.publish("acme/embedder", EMBEDDER_FILES)
    service = with_cache(service, match="semantic", embedder="acme/embedder")
    lookup._on_hub.cache_clear()
    hub.publish("acme/embedder", EMBEDDER_FILES)
    service = actions.restart(with_cache(service, ttl="5m"))
    assert configs.embedder_id(service) == f"acme/embedder@{commit}"


def test_the_embedder_has_memory_and_one_thread_and_a_url_only_while_it_serves(service, embedder):
    service = with_cache(service, match="semantic", embedder=embedder)
    pod = allocation.add_pod(service, Role.EMBEDDER)
    assert (pod.amount.memory > 0, pod.amount.cores, pod.amount.gpus) == (True, 0, 0)
    config = configs.embedder_config(pod, embedder, (0, 1, 2, 3))
    assert engine_environment(config)["OMP_NUM_THREADS"] == "1"

    assert configs.embedder_url(service) is None
    service.pods.update(status=Status.RUNNING)
    assert configs.embedder_url(service) == config.url
    assert configs.embedder_url(with_cache(service, match="exact")) is None


def test_an_embedding_service_has_no_redis_although_its_spec_leaves_it_on(workspace, embedder):
    service = actions.deploy(workspace, {"name": "a", "model": embedder})
    config = configs.pod_config(allocation.add_pod(service, Role.INFERENCE), embedder)
    assert (config.task, config.context_cache) == ("embed", None)
    assert configs.replicas(service, Role.REDIS) == 0
