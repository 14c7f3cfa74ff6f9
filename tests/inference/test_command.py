import json
import re
from importlib.resources import files

import pytest

from inference.config.arguments import ALLOWED_FLAGS, check_engine_args
from inference.config.command import ENGINE_VERSION, engine_command, engine_environment
from inference.config.pod import ContextCacheConfig, PodConfig

CACHE = ContextCacheConfig(
    capacity_bytes=2**30, eviction="lru", redis_url="redis://:PASSWORD@127.0.0.1", peer_port=2
)


def config(**changes):
    settings = {
        "name": "pod-0",
        "host": "127.1.2.3",
        "port": 1,
        "secret": "SECRET",
        "model_path": "/models/small",
        "served_names": ("bot", "org/small"),
        "weights_id": "first",
        "tool_call_parser": "hermes",
        "reasoning_parser": "qwen3",
        "device": "cpu",
        "dtype": "bfloat16",
        "max_model_len": 4096,
        "max_num_seqs": 8,
        "device_cache_bytes": 1000,
        "context_cache": CACHE,
    }
    return PodConfig(**settings | changes)


def value(command, flag):
    return command[command.index(flag) + 1]


def test_no_secret_is_on_the_command_line_or_in_the_environment():
    shown = f"{engine_command(config())} {engine_environment(config())}"
    assert "SECRET" not in shown
    assert "PASSWORD" not in shown


def test_without_the_context_cache_the_engine_has_no_connector():
    assert "--kv-transfer-config" in engine_command(config())
    assert "--kv-transfer-config" not in engine_command(config(context_cache=None))


def test_ranks_share_the_device_cache_and_get_their_gpus():
    pod = config(device="cuda", gpus=("GPU-a", "GPU-b"))
    assert value(engine_command(pod), "--tensor-parallel-size") == "2"
    assert value(engine_command(pod), "--kv-cache-memory-bytes") == "500"
    assert engine_environment(pod)["CUDA_VISIBLE_DEVICES"] == "GPU-a,GPU-b"
    # vLLM takes this one for all ranks together.
    transfer = json.loads(value(engine_command(pod), "--kv-transfer-config"))
    host_cache = transfer["kv_connector_extra_config"]["cpu_bytes_to_use"]
    assert host_cache == pod.context_cache.capacity_bytes


def test_an_extra_flag_replaces_a_default_instead_of_repeating_it():
    command = engine_command(config(args=("--max_num_batched_tokens=512", "--no-enforce-eager")))
    assert command.count("--max-num-batched-tokens") == 1
    assert value(command, "--max-num-batched-tokens") == "512"
    assert "--no-enforce-eager" in command
    assert "--enforce-eager" not in command


def test_a_pooling_model_reuses_no_prefix_and_sees_its_whole_input_in_one_step():
    command = engine_command(config(task="classify", context_cache=None))
    assert value(command, "--runner") == "pooling"
    assert "--no-enable-prefix-caching" in command
    assert "--max-num-batched-tokens" not in command
    assert "--runner" not in engine_command(config())


def test_only_a_cpu_keeps_images_whole_and_args_can_undo_that():
    flag, vision = "--mm-processor-kwargs", {"sees_images": True, "splits_images": True}
    assert json.loads(value(engine_command(config(**vision)), flag)) == {
        "do_image_splitting": False
    }
    assert flag not in engine_command(config(device="cuda", **vision))
    assert value(engine_command(config(args=(flag, "{}"), **vision)), flag) == "{}"


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_engines_version_is_the_one_in_its_lock(device):
    lock = (files("inference") / "locks" / f"{device}.txt").read_text()
    assert re.findall(r"(?m)^vllm(?:-cpu)?==(\S+)", lock) == [ENGINE_VERSION]


def test_every_flag_that_keepwarm_sets_is_refused_as_such_unless_it_is_a_default():
    command = engine_command(config(sees_images=True)) + engine_command(config(task="embed"))
    ours = [word for word in command if word.startswith("--")]
    for flag in set(ours) - set(ALLOWED_FLAGS):
        with pytest.raises(ValueError, match=f"Keepwarm sets {flag.replace('--no-', '--')} "):
            check_engine_args([flag, "1"])


@pytest.mark.parametrize(
    "args",
    [
        [],
        ["--seed", "7", "--no-async-scheduling", "--max_logprobs=5"],
        ["--default-chat-template-kwargs", '{"enable_thinking": false}'],
        ['--override-generation-config={"temperature": 0.5}'],
        ["--limit-mm-per-prompt", '{"image": 1}'],
        ["--mm-processor-kwargs", '{"do_image_splitting": true, "max_pixels": 1000000}'],
    ],
)
def test_allowed_flags_pass_in_each_form(args):
    check_engine_args(args)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--max_model_len=9"], "engine.max_model_len"),
        (["-tp", "2"], "gpus_per_pod"),
        (["--gpu-memory-utilization", "0.9"], "engine.device_cache"),
        (["--kv-transfer-config.kv_connector", "X"], "context_cache"),
        (["--trust-remote-code"], "--trust-remote-code is not an allowed"),
        (["--config", "flags.yaml"], "--config is not an allowed"),
        (["--kv-cache-dtype", "fp8"], "--kv-cache-dtype is not an allowed"),
        (["--see", "1"], "--see is not an allowed"),
        (["-O3"], "-O3 is not an allowed"),
        (["--"], "-- is not an allowed"),
        (["--seed", "1", "--seed=2"], "--seed is given twice"),
        (["--enforce-eager", "--no-enforce-eager"], "--enforce-eager is given twice"),
        (["--enforce-eager=false"], "--enforce-eager takes no value"),
        (["--enforce-eager", "other/model"], "'other/model' is neither"),
        (["--seed 1"], "--seed and its value as two items"),
        (["--seed"], "--seed takes a whole number"),
        (["--seed", "--trust-remote-code"], "--seed takes a whole number"),
        (["--no-seed", "1"], "--seed takes a whole number"),
        (["--max-num-batched-tokens", "999999"], "from 16 to 16384"),
        (["--generation-config", "/some/folder"], "one of auto, vllm"),
        (["--limit-mm-per-prompt.image", "1"], "without dotted keys"),
        (["--limit-mm-per-prompt", "[1]"], "a JSON object"),
        (["--mm-processor-kwargs", '{"trust_remote_code": true}'], "do_image_splitting"),
        (["--mm-processor-kwargs", '{"max_pixels": "many"}'], "max_pixels as counts"),
        (["--default-chat-template-kwargs", '{"chat_template": "x"}'], "template options"),
    ],
)
def test_anything_else_is_refused_with_what_to_do(args, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        check_engine_args(args)
