import pytest
from hypothesis import given
from hypothesis import strategies as st

from deployments.errors import Refused
from deployments.spec import parse_spec
from deployments.units import GIB, MIB, parse_size, write_size


def spec(**fields):
    return parse_spec({"name": "bot", "model": "acme/model"} | fields)


def errors(**fields):
    with pytest.raises(Refused) as refusal:
        spec(**fields)
    return {path: " ".join(texts) for path, texts in refusal.value.errors.items()}


def test_eviction_is_lru_unless_the_conversation_policy_is_chosen():
    assert spec().context_cache.eviction == "lru"
    assert spec(context_cache={"eviction": "Conversation"}).context_cache.eviction == "conversation"
    assert "conversation" in errors(context_cache={"eviction": "arc"})["context_cache.eviction"]


@pytest.mark.parametrize(
    ("typed", "size"),
    [
        ("8GiB", 8 * GIB),
        (" 8 gib ", 8 * GIB),
        ("8Gi", 8 * GIB),
        ("8g", 8 * GIB),
        ("8GB", 8 * 10**9),
        ("1.5GiB", 1536 * MIB),
        (GIB, GIB),
    ],
)
def test_sizes_are_read_as_people_type_them(typed, size):
    assert spec(context_cache={"capacity": typed}).context_cache.capacity == size


@pytest.mark.parametrize("typed", ["8", 8, "1,5GiB", "-1GiB", "GiB", "8 gigs", True, [1], 1.5])
def test_a_size_that_could_mean_several_things_is_refused(typed):
    assert "a number and a unit" in errors(redis={"memory": typed})["redis.memory"]


@given(st.integers(0, 1 << 50), st.sampled_from([1, 1000, 1024, MIB, GIB // 4]))
def test_a_written_size_reads_back_exactly(count, unit):
    size = count * unit % (1 << 50)
    assert parse_size(write_size(size)) == size


@pytest.mark.parametrize(
    "typed",
    [
        "  Qwen/Qwen3-8B ",
        "qwen3-8b",
        "https://huggingface.co/Qwen/Qwen3-8B",
        "https://huggingface.co/Qwen/Qwen3-8B/tree/main?library=vllm",
        "hf.co/Qwen/Qwen3-8B/",
    ],
)
def test_a_model_can_be_named_in_several_ways(typed):
    assert spec(model=typed).model == "Qwen/Qwen3-8B"


def test_an_address_of_another_branch_is_not_taken_for_the_main_one():
    assert "revision" in errors(model="https://huggingface.co/Qwen/Qwen3-8B/tree/v2")["model"]


def test_a_stored_spec_reads_back_unchanged():
    first = spec(engine={"name": "vLLM", "device_cache": "200MiB"}, result_cache={"ttl": "90 min"})
    assert parse_spec(first.document()) == first
    assert first.document()["engine"]["device_cache"] == "200MiB"


def test_every_fault_is_reported_under_its_field():
    found = errors(name="My Bot", replicas=True, engine={"max_len": 5}, router=[], replica=2)
    assert found.keys() == {"name", "replicas", "engine.max_len", "router", "replica"}
    assert "Did you mean max_model_len?" in found["engine.max_len"]
    assert "Did you mean replicas?" in found["replica"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--max-model-len", "99"], "engine.max_model_len"),
        (["--port=9"], "--port"),
        (["--no-enable-prefix-caching"], "enable-prefix-caching"),
        (["--trust-remote-code"], "--trust-remote-code"),
    ],
)
def test_an_engine_argument_that_we_set_or_forbid_is_refused_by_name(arguments, named):
    assert named in errors(engine={"args": arguments})["engine.args"]


def test_null_means_the_default_but_does_not_excuse_an_unknown_field():
    assert spec(replicas=None, engine=None, router={"replicas": None}) == spec()
    assert "replcas" in errors(replcas=None)


def test_yaml_numbers_are_taken_as_arguments():
    assert spec(engine={"args": ["--seed", 7]}).engine.args == ("--seed", "7")


@pytest.mark.parametrize("typed", ["999999999999999999TiB", 10**17, 10**400], ids=range(3))
def test_an_absurd_size_is_refused(typed):
    assert "redis.memory" in errors(redis={"memory": typed})


def test_the_result_cache_is_off_and_then_exact_with_nothing_sampled():
    assert not spec().result_cache.enabled
    cache = spec(result_cache={"enabled": True}).result_cache
    assert (cache.match, cache.images, cache.sampled_ttl) == ("exact", "content", None)


def test_kinds_are_read_as_people_type_them():
    typed = [
        "E-mail",
        "email addresses",
        " Phone number",
        "Bank card",
        "credit cards",
        "chinese_ID",
    ]
    cache = spec(result_cache={"sensitive_kinds": typed}).result_cache
    assert cache.sensitive_kinds == ("email", "phone", "bank_card", "chinese_id")


@pytest.mark.parametrize("typed", [0, "0", "0B", "Off", False])
def test_the_disk_tier_is_turned_off_as_people_would_try(typed):
    assert spec(result_cache={"disk": typed}).result_cache.disk == 0


def test_a_stored_result_cache_reads_back_unchanged_with_its_patterns_spaces():
    section = {"sensitive_patterns": [r" no\. \d+ "], "memory": "32MiB", "max_entry": "4KiB"}
    first = spec(result_cache=section | {"disk": 0, "sampled_ttl": "1h"})
    assert first.result_cache.sensitive_patterns == (r" no\. \d+ ",)
    assert parse_spec(first.document()) == first


@pytest.mark.parametrize(
    ("field", "typed", "said"),
    [
        ("match", "fuzzy", "normalized"),
        ("ttl", "0s", "between 1s and 365d"),
        ("sampled_ttl", "61m", "the ttl, which is 1h"),
        ("similarity", 90, "less than or equal to 1"),
        ("similarity", "nan", "finite"),
        ("similarity", True, "a number"),
        ("image_distance", 17, "16"),
        ("max_entry", "1GiB", "64MiB"),
        ("memory", "1MiB", "at least 16MiB"),
        ("max_memory", "1MiB", "at least 16MiB"),
        ("redis_memory", "1MiB", "at least 16MiB"),
        ("shards", 0, "greater than or equal to 1"),
        ("redis_timeout_ms", 0, "greater than or equal to 1"),
        ("disk", "1MiB", "0 to turn it off"),
        ("sensitive_kinds", ["passport"], "bank_card"),
        ("sensitive_kinds", "email", "a list"),
        ("sensitive_patterns", [r"(a)\1"], "back-references"),
        ("sensitive_patterns", ["a*"], "matches empty text"),
        ("sensitive_patterns", ["a\nb"], "one line"),
        ("sensitive_fields", [" "], "at least 1"),
        ("shard", 3, "Did you mean shards?"),
    ],
)
def test_a_bad_setting_of_the_result_cache_says_what_would_do(field, typed, said):
    assert said in errors(result_cache={field: typed})[f"result_cache.{field}"]


@pytest.mark.parametrize("rules", ["sensitive_kinds", "sensitive_patterns", "sensitive_fields"])
def test_perceptual_matching_is_refused_beside_rules_that_it_could_not_keep(rules):
    found = errors(result_cache={"images": "perceptual", rules: ["email"]})
    assert "Set images to content" in found[f"result_cache.{rules}"]
