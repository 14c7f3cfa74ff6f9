"""The extra vLLM flags that a spec may give.

This is an allow-list of exact names, each with the values it may take. vLLM's parser also accepts
abbreviations, short flags and dotted keys, and many of its flags load code, read files, open ports
or change how many bytes a token of cache takes. None of those can get through.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

# fmt: off
TOOL_CALL_PARSERS = (
    "apertus", "cohere_command3", "cohere_command4", "deepseek_v3", "deepseek_v31", "deepseek_v32",
    "deepseek_v4", "deepseek_v41", "dots", "ernie45", "functiongemma", "gemma4", "gigachat3",
    "glm45", "glm47", "granite", "granite-20b-fc", "granite4", "hermes", "hf", "hunyuan_a13b",
    "hy_v3", "hy_v4", "inkling", "internlm", "jamba", "k2_horizon", "kimi_k2", "kimi_k3", "lfm2",
    "ling3", "llama3_json", "llama4_json", "llama4_pythonic", "longcat", "mimo", "minicpm5",
    "minimax_m2", "minimax_m3", "mistral", "muse_glimmer", "olmo3", "openai", "phi4_mini_json",
    "plamo3", "poolside_v1", "pythonic", "qwen3_coder", "qwen3_json", "qwen3_xml", "seed_oss",
    "step3", "step3p5", "xlam",
)
REASONING_PARSERS = (
    "cohere_command3", "cohere_command4", "deepseek_r1", "deepseek_v3", "deepseek_v4",
    "deepseek_v41", "ernie45", "gemma4", "glm45", "glm47", "granite", "granite_thinking_parser",
    "hf", "holo2", "hunyuan_a13b", "hy_v3", "hy_v4", "inkling", "k2_horizon", "kimi_k2", "kimi_k3",
    "ling3", "mimo", "minicpmv", "minimax_m2", "minimax_m2_append_think", "minimax_m3", "mistral",
    "muse_glimmer", "nemotron_v3", "olmo3", "openai_gptoss", "plamo3", "poolside_v1", "qwen3",
    "seed_oss", "step3", "step3p5",
)
# fmt: on


class Value(NamedTuple):
    description: str
    accepts: Callable[[str], bool]


def _integer(low: int, high: int) -> Value:
    return Value(
        f"a whole number from {low} to {high}",
        lambda text: bool(re.fullmatch("[0-9]{1,10}", text)) and low <= int(text) <= high,
    )


def _one_of(*choices: str) -> Value:
    return Value(f"one of {', '.join(choices)}", lambda text: text in choices)


def _json_object(description: str, accepts_item: Callable[[str, object], bool]) -> Value:
    def accepts(text: str) -> bool:
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return False
        return isinstance(value, dict) and all(accepts_item(*item) for item in value.items())

    return Value(f"a JSON object {description}", accepts)


def _is_image_option(key: str, value: object) -> bool:
    if key == "do_image_splitting":
        return isinstance(value, bool)
    return key in ("min_pixels", "max_pixels") and type(value) is int and 0 < value <= 2**24


_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty", "max_new_tokens")
# vLLM hands template options to transformers, to which these names mean something else.
_NOT_TEMPLATE_OPTIONS = ("chat_template", "tokenize", "conversation", "messages", "tools")

# None marks a switch, which takes no value and has a --no- form.
ALLOWED_FLAGS: dict[str, Value | None] = {
    "--async-scheduling": None,
    "--chat-template-content-format": _one_of("auto", "openai", "string"),
    "--default-chat-template-kwargs": _json_object(
        'of template options, such as {"enable_thinking": false}',
        lambda key, _: key not in _NOT_TEMPLATE_OPTIONS,
    ),
    "--disable-cascade-attn": None,
    "--disable-custom-all-reduce": None,
    "--disable-uvicorn-access-log": None,
    "--enable-force-include-usage": None,
    "--enable-request-id-headers": None,
    "--enforce-eager": None,
    "--generation-config": _one_of("auto", "vllm"),
    "--limit-mm-per-prompt": _json_object(
        'of counts up to 64, such as {"image": 1}',
        lambda key, count: key in ("image", "video", "audio") and count in range(65),
    ),
    "--logprobs-mode": _one_of(
        "raw_logprobs", "raw_logits", "processed_logprobs", "processed_logits"
    ),
    "--long-prefill-token-threshold": _integer(0, 16384),
    "--max-logprobs": _integer(0, 1000),
    # A step's working memory grows with this, and the fit check allows for so much.
    "--max-num-batched-tokens": _integer(16, 16384),
    "--mm-processor-kwargs": _json_object(
        "with do_image_splitting as true or false, or min_pixels and max_pixels as counts",
        _is_image_option,
    ),
    "--optimization-level": _one_of("0", "1", "2", "3"),
    "--override-generation-config": _json_object(
        f"of numbers for {', '.join(_SAMPLING)}",
        lambda key, number: key in _SAMPLING and isinstance(number, int | float),
    ),
    "--performance-mode": _one_of("balanced", "interactivity", "throughput"),
    "--return-tokens-as-token-ids": None,
    "--seed": _integer(0, 2**32 - 1),
    "--sse-keep-alive-interval": _integer(0, 3600),
    "--stream-interval": _integer(1, 1000),
    "--tool-strict-level": _one_of("auto", "function", "parameter"),
}

_SPEC_FIELDS = {
    "--model": "model",
    "--revision": "model",
    "--runner": "model",
    "--served-model-name": "name",
    "--max-model-len": "engine.max_model_len",
    "--max-num-seqs": "engine.max_num_seqs",
    "--dtype": "engine.dtype",
    "--kv-cache-memory-bytes": "engine.device_cache",
    "--gpu-memory-utilization": "engine.device_cache",
    "--device-memory-utilization": "engine.device_cache",
    "--num-gpu-blocks-override": "engine.device_cache",
    "--tool-call-parser": "engine.tool_call_parser",
    "--enable-auto-tool-choice": "engine.tool_call_parser",
    "--reasoning-parser": "engine.reasoning_parser",
    "--tensor-parallel-size": "gpus_per_pod",
    "-tp": "gpus_per_pod",
    "--kv-transfer-config": "context_cache",
    "--kv-offloading-size": "context_cache.capacity",
    "--host": "network",
    "--port": "network",
}
_FIXED_FLAGS = (
    "--block-size",
    "--disable-access-log-for-endpoints",
    "--disable-fastapi-docs",
    "--enable-prefix-caching",
    "--enable-prompt-tokens-details",
    "--kv-events-config",
    "--middleware",
    "--mm-processor-cache-gb",
    "--prefix-caching-hash-algo",
    "--scheduler-cls",
    "--use-tqdm-on-load",
    "--worker-cls",
)


def check_engine_args(args: Sequence[str]) -> None:
    """Raises ValueError, naming the flag, unless vLLM may be given `args`."""
    parse_engine_args(args)


def parse_engine_args(args: Sequence[str]) -> dict[str, str | bool]:
    """Each flag by its name in ALLOWED_FLAGS, with its text or, for a switch, its state."""
    flags: dict[str, str | bool] = {}
    words = iter(args)
    for word in words:
        written, has_value, text = word.partition("=")
        written = written.replace("_", "-")
        flag = re.sub("^--no-", "--", written)
        if flag not in ALLOWED_FLAGS:
            raise ValueError(_why_refused(word, flag))
        if flag in flags:
            raise ValueError(f"{flag} is given twice.")
        value = ALLOWED_FLAGS[flag]
        if value is None:
            if has_value:
                raise ValueError(f"{written} takes no value.")
            flags[flag] = written == flag
            continue
        text = text if has_value else next(words, "")
        if written != flag or not value.accepts(text):
            raise ValueError(f"{flag} takes {value.description}.")
        flags[flag] = text
    return flags


def _why_refused(word: str, flag: str) -> str:
    if not word.startswith("-"):
        return f"{word!r} is neither a flag nor the value of one."
    if re.search(r"\s", flag):
        return f"Give {flag.split()[0]} and its value as two items, or join them with '='."
    name = flag.partition(".")[0]
    if name in _SPEC_FIELDS:
        return f"Keepwarm sets {name} itself. Use {_SPEC_FIELDS[name]} in the spec instead."
    if name in _FIXED_FLAGS:
        return f"Keepwarm sets {name} itself, and it cannot be changed."
    if name in ALLOWED_FLAGS:
        return f"Give {name} its whole value, without dotted keys."
    shown = word.partition("=")[0]
    return f"{shown} is not an allowed engine flag. These are: {', '.join(ALLOWED_FLAGS)}."
