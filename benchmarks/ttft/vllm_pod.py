"""The opponent's pods: Keepwarm's engine and flags, less its guard and context cache plug-ins."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import httpx2
import msgspec

from benchmarks.pods import SMALL_MODEL, own_address
from benchmarks.ttft import setting
from benchmarks.ttft.programs import Program
from inference.config.command import CPU_SCHEDULER, engine_command
from inference.config.pod import PodConfig

CHAT_PATH = "/v1/chat/completions"

Flags = dict[str, list[str]]

# The only flags in which the sides' engines may differ: addresses, and each side's own plug-ins.
_OWN_FLAGS = (
    *("--model", "--host", "--port", "--middleware"),
    *("--kv-transfer-config", "--kv-events-config", "--enable-scale-out"),
)

_HOST_CACHE = {
    "kv_connector": "OffloadingConnector",
    "kv_role": "kv_both",
    "kv_load_failure_policy": "recompute",
    "kv_connector_extra_config": {
        "spec_name": "HostCache",
        "spec_module_path": "benchmarks.ttft.engine.host_cache",
        "cpu_bytes_to_use": setting.HOST_CACHE_BYTES,
        "eviction_policy": "lru",
        "offload_prompt_only": False,
        # Without these, a router cannot tell which prompts the host cache holds.
        "self_describing_kv_events": True,
    },
}
# Port 0 makes vLLM listen on the pod's own loopback address, and not on all of them.
_EVENTS = {"enable_kv_cache_events": True, "endpoint": "tcp://*:0", "replay_endpoint": "tcp://*:0"}
_BUSY = re.compile(r"^vllm:num_requests_(?:running|waiting)\{.*\} (\S+)", re.MULTILINE)


class Features(NamedTuple):
    host_cache: bool
    events: bool
    shortest_first: bool


def pod_config(name: str, core: int, model_path: str) -> PodConfig:
    host, port, _ = own_address()
    return PodConfig(
        name=name,
        host=host,
        port=port,
        secret="",
        model_path=model_path,
        served_names=(setting.SERVICE, SMALL_MODEL),
        weights_id=SMALL_MODEL,
        device="cpu",
        cores=(core,),
        dtype=setting.DTYPE,
        max_model_len=setting.MAX_MODEL_LEN,
        device_cache_bytes=setting.DEVICE_CACHE_BYTES,
    )


def command(config: PodConfig, features: Features) -> list[str]:
    words = engine_command(config)
    guard = words.index("--middleware")
    # This opens the route by which vllm-router has prompts tokenised. Both its policies need it.
    words[guard : guard + 2] = ["--enable-scale-out"]
    if features.shortest_first:
        words += ["--scheduler-cls", CPU_SCHEDULER]
    if features.host_cache:
        words += ["--kv-transfer-config", json.dumps(_HOST_CACHE)]
    if features.events:
        words += ["--kv-events-config", json.dumps(_EVENTS | {"topic": config.name})]
        words += ["--middleware", "benchmarks.ttft.engine.discovery.Discovery"]
    return words


def common_flags(words: Sequence[str]) -> Flags:
    flags: Flags = {}
    values: list[str] = []
    for word in words:
        if word.startswith("--"):
            values = flags[word] = []
        else:
            values.append(word)
    return {flag: given for flag, given in flags.items() if flag not in _OWN_FLAGS}


class VllmPod:
    def __init__(self, config: PodConfig, folder: Path, features: Features) -> None:
        self.url, self.core = config.url, config.cores[0]
        file = folder / f"{config.name}.json"
        file.write_bytes(msgspec.json.encode(config))
        launcher = [os.environ["KEEPWARM_ENGINE_PYTHON"], "-m", "benchmarks.ttft.engine", file]
        self._program = Program(
            [*launcher, *command(config, features)],
            folder / f"{config.name}.log",
            # vllm-router follows only events that have whole hashes and a topic.
            {"PYTHONPATH": str(setting.CHECKOUT), "VLLM_KV_EVENTS_USE_INT_BLOCK_HASHES": "0"},
        )
        self._http = httpx2.Client(base_url=self.url, timeout=120, trust_env=False)

    def wait_until_warm(self) -> None:
        self._program.wait_for("start", lambda: self._http.get("/health").is_success)
        # An engine's first request is slow, so it should not be a measured one.
        messages = [{"role": "user", "content": "Hello"}]
        body = {"model": setting.SERVICE, "messages": messages, "max_tokens": 2}
        self._http.post(CHAT_PATH, json=body).raise_for_status()

    def wait_until_idle(self) -> None:
        def idle() -> bool:
            return not any(map(float, _BUSY.findall(self._http.get("/metrics").text)))

        self._program.wait_for("drain", idle)

    def stop(self) -> None:
        self._http.close()
        self._program.stop()
