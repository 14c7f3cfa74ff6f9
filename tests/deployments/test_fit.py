import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deployments.fit.check import check_fit
from deployments.fit.resources import Amount, Capacity, Gpu, Room
from deployments.fit.sizing import GPU_RANK_RUNTIME
from deployments.spec import parse_spec
from deployments.units import GIB, KIB
from deployments.weights.catalogue import CATALOGUE

QWEN, SMOL = "Qwen/Qwen3-8B", "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SEVERAL = "single-machine-multi-gpu"


ON = {"enabled": True}


def room(memory=24, gpus=0, gpu_memory=80, taken=None, shared=None):
    cards = tuple(Gpu(f"GPU-{n}", "Card", gpu_memory * GIB) for n in range(gpus))
    capacity = Capacity((0, 1), memory * GIB, (shared or memory) * GIB, cards)
    return Room(capacity, taken or Amount())


def fit(where, model=SMOL, **fields):
    spec = parse_spec({"name": "bot", "model": model} | fields)
    return check_fit(spec, CATALOGUE[model].preview(), where, None, CATALOGUE[EMBEDDER].preview())


def with_advice(refused):
    advised = refused.spec.with_values(refused.problem.nearest)
    return check_fit(advised, refused.model, refused.room, None, refused.embedder)


def reserved(fit):
    return fit.sizing.pod * fit.spec.replicas + fit.beside_pods


def test_the_caches_tokens_follow_from_the_models_shape():
    sizes = {"engine": {"device_cache": "9GiB"}, "context_cache": {"capacity": "18GiB"}}
    pod = fit(room(128, gpus=1), QWEN, **sizes).sizing
    assert pod.token_bytes == 144 * KIB
    assert pod.context_tokens == 131_072
    assert pod.device_tokens == 65_536 - pod.block_tokens
    assert (pod.device, pod.gpus, pod.max_model_len) == ("cuda", 1, 40_960)


def test_kv_heads_that_ranks_must_copy_are_counted_for_each():
    model = "Qwen/Qwen3-30B-A3B"
    on_four, on_eight = (
        fit(room(512, gpus=8), model, template=SEVERAL, gpus_per_pod=n).sizing for n in (4, 8)
    )
    assert on_eight.token_bytes == 2 * on_four.token_bytes


def test_too_large_a_cache_is_refused_with_the_numbers_and_the_largest_that_fits():
    refused = fit(room(), replicas=2, context_cache={"capacity": "16GiB"})
    assert refused.problem.path == "context_cache.capacity"
    assert "context cache 16.0 GiB" in str(refused.problem)
    assert "24.0 GiB free" in str(refused.problem)
    advised = with_advice(refused)
    assert not advised.problem
    assert 23.4 * GIB < reserved(advised).memory <= 24 * GIB


def test_what_other_services_have_is_not_offered_again():
    assert not fit(room(), replicas=2).problem
    assert fit(room(taken=Amount(memory=20 * GIB)), replicas=2).problem.nearest == {"replicas": 1}
    refused = fit(room(128, gpus=2, taken=Amount(gpus=1)), QWEN, replicas=2)
    assert "which has 1 free" in str(refused.problem)


def test_a_model_too_large_for_one_gpu_is_pointed_to_several_or_to_a_smaller_one():
    refused = fit(room(512, gpus=4), "meta-llama/Llama-3.3-70B-Instruct")
    assert refused.problem.nearest == {"template": SEVERAL, "gpus_per_pod": 2}
    assert "smaller model" in str(fit(room(gpus=1, gpu_memory=16), QWEN).problem)


def test_a_small_dev_shm_limits_the_context_cache():
    assert "/dev/shm" in str(fit(room(shared=1), context_cache={"capacity": "2GiB"}).problem)


@pytest.mark.parametrize(
    ("where", "fields", "path"),
    [
        (room(), {"engine": {"max_model_len": 9000}}, "engine.max_model_len"),
        (
            room(),
            {"engine": {"max_model_len": 8192, "device_cache": "99MiB"}},
            "engine.device_cache",
        ),
        (
            room(64),
            {"context_cache": {"capacity": "1MiB"}, "model": QWEN},
            "context_cache.capacity",
        ),
        (room(), {"result_cache": ON | {"redis_memory": "30GiB"}}, "result_cache.redis_memory"),
        (room(), {"result_cache": ON | {"memory": "30GiB"}}, "result_cache.memory"),
        (room(), {"result_cache": ON | {"max_memory": "30GiB"}}, "result_cache.max_memory"),
        (room(5), {"result_cache": ON | {"match": "semantic"}}, "result_cache.match"),
        (
            room(),
            {"result_cache": ON | {"match": "semantic"}, "model": EMBEDDER},
            "result_cache.match",
        ),
        (room(), {"result_cache": ON | {"images": "perceptual"}}, "result_cache.images"),
        (room(), {"template": SEVERAL}, "template"),
        (room(), {"cores_per_pod": 3}, "cores_per_pod"),
        (room(64, gpus=2), {"template": SEVERAL}, "gpus_per_pod"),
    ],
)
def test_a_setting_that_cannot_work_is_named_with_one_that_does(where, fields, path):
    refused = fit(where, **fields)
    assert refused.problem.path == path
    assert not with_advice(refused).problem


def test_short_cores_are_shared_with_a_notice():
    crowded = fit(room(), replicas=3)
    assert not crowded.problem
    assert "share cores" in next(crowded.notices)
    assert not list(fit(room(), replicas=2).notices)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    model=st.sampled_from(list(CATALOGUE)),
    memory=st.integers(2, 256),
    gpus=st.sampled_from([0, 1, 8]),
    replicas=st.integers(1, 6),
    capacity=st.none() | st.integers(1, 300).map("{}GiB".format),
)
def test_what_is_accepted_or_advised_is_within_the_room(model, memory, gpus, replicas, capacity):
    where = room(memory, gpus)
    result = fit(where, model, replicas=replicas, context_cache={"capacity": capacity})
    if result.problem and not result.problem.nearest:
        assert fit(where, model).problem
        return
    if result.problem:
        result = with_advice(result)
    total = reserved(result)
    assert not result.problem
    assert total.memory <= memory * GIB
    assert total.gpus <= gpus
    assert result.sizing.device_tokens >= result.sizing.max_model_len


def test_a_pod_of_two_ranks_reserves_its_context_cache_once_and_the_runtime_twice():
    sizes = {"template": SEVERAL, "context_cache": {"capacity": "18GiB"}}
    pod = fit(room(128, gpus=2), QWEN, **sizes).sizing
    assert (pod.gpus, pod.context_tokens) == (2, 131_072)
    assert (pod.pod.memory, pod.pod.shared_memory) == (18 * GIB + 2 * GPU_RANK_RUNTIME, 18 * GIB)


def test_the_result_cache_counts_each_routers_memory_and_each_shard():
    def extra(**settings):
        on, off = (
            fit(room(), router={"replicas": 2}, result_cache=settings | {"enabled": enabled})
            for enabled in (True, False)
        )
        return on.beside_pods.memory - off.beside_pods.memory

    assert extra(max_memory="1GiB", shards=3, redis_memory="2GiB") == 8 * GIB
    assert extra(memory="2GiB", max_memory="3GiB", redis_memory="1GiB") == 5 * GIB


def test_the_embedder_takes_ram_and_none_of_the_pods_gpu():
    exact, semantic = (
        fit(room(128, gpus=1), QWEN, result_cache=ON | {"match": match})
        for match in ("exact", "semantic")
    )
    assert not semantic.problem
    assert semantic.sizing.device_cache == exact.sizing.device_cache
    assert reserved(semantic).gpus == 1
    assert semantic.beside_pods.memory - exact.beside_pods.memory > 2 * GIB


def test_forced_usage_is_refused_only_together_with_the_result_cache():
    engine = {"args": ["--enable-force-include-usage"]}
    assert not fit(room(), engine=engine).problem
    assert fit(room(), engine=engine, result_cache=ON).problem.path == "engine.args"


def test_an_embedding_model_fits_without_a_context_cache_and_keeps_its_precision():
    on_cpu, on_gpu = fit(room(), EMBEDDER), fit(room(64, gpus=1), EMBEDDER)
    assert not on_cpu.problem
    assert on_cpu.sizing.context_cache == on_cpu.parts_beside_pods["Redis"] == 0
    assert (on_cpu.sizing.dtype, on_gpu.sizing.dtype) == ("float32", "float16")
