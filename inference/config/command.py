"""The engine's command line and environment, as pure functions of a pod's config.

Neither holds a secret. The parts of the engine that need one read the pod's file.
"""

import json

from inference.config.arguments import parse_engine_args
from inference.config.pod import EVERY_ADDRESS, ContextCacheConfig, Device, PodConfig
from inference.index import INHERIT_PATH, LEAVE_PATH, POD_INFO_PATH, TOKENIZER_PATH

ENGINE_VERSION = "0.32.0"
# Larger blocks mean fewer hashes, index entries and copies. But a hit computes what follows its
# last whole block, and on a CPU that is most of its time. Its fast kernels need a multiple of 32.
BLOCK_TOKENS: dict[Device, int] = {"cpu": 32, "cuda": 64}
CPU_SCHEDULER = "inference.engine.cpu_scheduler.ShortestFirst"
_POLLED_PATHS = ("/health", "/metrics", POD_INFO_PATH, TOKENIZER_PATH, INHERIT_PATH, LEAVE_PATH)

Flags = dict[str, str | int | bool | tuple[str, ...] | None]


def engine_command(config: PodConfig) -> list[str]:
    """The arguments that follow the engine's Python."""
    generates = config.task == "generate"
    flags: Flags = {
        "--model": config.model_path,
        "--runner": None if generates else "pooling",
        "--served-model-name": config.served_names,
        "--host": config.host,
        "--port": config.port,
        "--dtype": config.dtype,
        "--max-model-len": config.max_model_len,
        "--max-num-seqs": config.max_num_seqs,
        "--tensor-parallel-size": config.ranks,
        "--block-size": BLOCK_TOKENS[config.device],
        "--kv-cache-memory-bytes": config.device_cache_bytes // config.ranks,
        # With the cache's size given, this only says how much memory must be free at the start.
        # The fit check has settled that, and vLLM's 92% would refuse pods that fit.
        "--gpu-memory-utilization": "0.01",
        "--enable-prefix-caching": generates,
        "--prefix-caching-hash-algo": "sha256_cbor",
        "--enable-prompt-tokens-details": True,
        "--enable-auto-tool-choice": True if config.tool_call_parser else None,
        "--tool-call-parser": config.tool_call_parser,
        "--reasoning-parser": config.reasoning_parser,
        # It would take up to 8 GiB that the fit check knows nothing of, shared between tenants.
        "--mm-processor-cache-gb": 0,
        "--middleware": "inference.engine.routes.PodMiddleware",
        "--disable-fastapi-docs": True,
        "--disable-access-log-for-endpoints": ",".join(_POLLED_PATHS),
        "--use-tqdm-on-load": False,
    }
    if config.context_cache:
        flags["--kv-transfer-config"] = _transfer_config(config.context_cache)
    if config.sees_images:
        flags["--limit-mm-per-prompt"] = json.dumps({"image": 16, "video": 0})
    if config.device == "cpu":
        flags["--worker-cls"] = "inference.engine.cpu_worker.CpuWorker"
        if config.context_cache:
            flags["--scheduler-cls"] = CPU_SCHEDULER
        flags |= _cpu_defaults(config)
    flags |= parse_engine_args(config.args)
    return ["-m", "inference.engine.server", *(w for f in flags.items() for w in _words(*f))]


def engine_environment(config: PodConfig) -> dict[str, str]:
    environment = {
        "VLLM_NO_USAGE_STATS": "1",
        "DO_NOT_TRACK": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_OFFLINE": "1",
        "VLLM_HOST_IP": "127.0.0.1" if config.host == EVERY_ADDRESS else config.host,
        "VLLM_MEDIA_URL_ALLOW_REDIRECTS": "0",
        "VLLM_MAX_MEDIA_DOWNLOAD_SIZE_MB": "32",
        "VLLM_MAX_N_SEQUENCES": "128",  # each choice is a copy of the request
        # Longer than routers keep an idle connection, so none is closed as a request sets out.
        "VLLM_HTTP_TIMEOUT_KEEP_ALIVE": "120",
        # A pod's ranks are on one machine.
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        "PYTHONUNBUFFERED": "1",
        # It would report, at every stop, the shared memory that we unlinked early.
        "PYTHONWARNINGS": "ignore:resource_tracker:UserWarning",
    }
    if config.device == "cpu":
        environment["CUDA_VISIBLE_DEVICES"] = ""
        # Runs the model in the engine core. A third process would cost seconds and memory, and
        # is only there to be bound to cores, which the launcher does for the whole pod.
        environment["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
        if parse_engine_args(config.args).get("--enforce-eager", True):
            # Otherwise the first request for logprobs waits ten seconds for a C++ compiler.
            environment["TORCH_COMPILE_DISABLE"] = "1"
        if threads := config.threads or len(config.cores):
            environment["OMP_NUM_THREADS"] = str(threads)
    else:
        # These two compile kernels as the pod starts, which needs a CUDA toolkit on the machine.
        environment["VLLM_USE_FLASHINFER_SAMPLER"] = "0"
        environment["VLLM_USE_DEEP_GEMM"] = "0"
    if config.gpus:
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(config.gpus)
    return environment


def _cpu_defaults(config: PodConfig) -> Flags:
    """Defaults that `args` may replace. Short steps keep a long prompt from holding up others."""
    flags: Flags = {"--enforce-eager": True}
    if config.task == "generate":  # an encoder must see its whole input in one step
        flags["--max-num-batched-tokens"] = max(256, config.max_num_seqs or 0)
        flags["--long-prefill-token-threshold"] = min(128, config.max_model_len)
    if config.splits_images:  # each of up to 17 tiles would take as long as the whole image
        flags["--mm-processor-kwargs"] = json.dumps({"do_image_splitting": False})
    return flags


def _transfer_config(cache: ContextCacheConfig) -> str:
    return json.dumps(
        {
            "kv_connector": "ContextCacheConnector",
            "kv_connector_module_path": "inference.engine.connector",
            "kv_role": "kv_both",
            "kv_load_failure_policy": "recompute",
            "kv_connector_extra_config": {
                "spec_name": "Tiers",
                "spec_module_path": "inference.engine.tiers",
                "cpu_bytes_to_use": cache.capacity_bytes,
                "eviction_policy": cache.eviction,
                # An answer is the next turn's prompt.
                "offload_prompt_only": False,
            },
        }
    )


def _words(flag: str, value: str | int | bool | tuple[str, ...] | None) -> list[str]:
    if value is None:
        return []
    if isinstance(value, bool):
        return [flag if value else f"--no-{flag[2:]}"]
    return [flag, *value] if isinstance(value, tuple) else [flag, str(value)]
