"""Gives every size that a spec leaves open a value that suits the model and the room."""

from pydantic import BaseModel, ConfigDict

from deployments.fit.quota import Use
from deployments.fit.resources import Amount, Room
from deployments.spec import ServiceSpec
from deployments.units import GIB, KIB, MIB, round_down, round_up
from deployments.weights.facts import ModelFacts
from inference.config.command import BLOCK_TOKENS
from inference.config.pod import Device

# What each process takes besides weights and caches. docs/performance.md has the measures.
CPU_POD_RUNTIME = 2560 * MIB
GPU_RANK_RUNTIME = 6 * GIB
SMALL_GPU_RUNTIME, LARGE_GPU_RUNTIME = 3 * GIB, 6 * GIB
ROUTER_MEMORY = 256 * MIB
# vLLM keeps several copies of the tokenizer, and an encoder's Unigram tokenizer is a large tree.
_POOLING_RUNTIME_A_TOKEN = 7 * KIB

_LARGE_GPU = 70 * GIB  # from here on vLLM takes larger steps, which need more working memory
_GPU_SHARE = 0.96
_CPU_MODEL_LEN = 8192  # a longer prompt takes minutes to compute on CPU
_MOST_CPU_CORES = 16


class Sizing(BaseModel):
    """One inference pod. Sizes are bytes, for all of its ranks together."""

    model_config = ConfigDict(frozen=True)

    device: Device
    dtype: str
    gpus: int
    cores: int
    max_model_len: int
    token_bytes: int
    weights: int
    device_runtime: int
    device_cache: int
    context_cache: int

    @property
    def block_tokens(self) -> int:
        return BLOCK_TOKENS[self.device]

    def tokens_in(self, size: int) -> int:
        return size // (self.token_bytes * self.block_tokens) * self.block_tokens

    def size_for(self, tokens: int) -> int:
        blocks = -(-tokens // self.block_tokens)
        return round_up(blocks * self.block_tokens * self.token_bytes)

    @property
    def device_tokens(self) -> int:
        # vLLM keeps one block empty.
        return max(0, self.tokens_in(self.device_cache) - self.block_tokens)

    @property
    def context_tokens(self) -> int:
        return self.tokens_in(self.context_cache)

    @property
    def least_device_cache(self) -> int:
        return self.size_for(self.max_model_len + self.block_tokens)

    @property
    def device_parts(self) -> dict[str, int]:
        runtime = self.device_runtime
        return {"weights": self.weights, "device cache": self.device_cache, "runtime": runtime}

    @property
    def ram_parts(self) -> dict[str, int]:
        on_cpu = self.device == "cpu"
        return {
            "weights": self.weights if on_cpu else 0,
            "device cache": self.device_cache if on_cpu else 0,
            "context cache": self.context_cache,
            "runtime": self.device_runtime if on_cpu else GPU_RANK_RUNTIME * self.gpus,
        }

    @property
    def pod(self) -> Amount:
        return Amount(sum(self.ram_parts.values()), self.context_cache, self.cores, self.gpus)


def as_served(spec: ServiceSpec, model: ModelFacts) -> ServiceSpec:
    """A model that generates nothing has no context cache. The functions below take this spec."""
    if model.task == "generate":
        return spec
    off = spec.context_cache.model_copy(update={"enabled": False})
    return spec.model_copy(update={"context_cache": off})


def parts_beside_pods(spec: ServiceSpec, embedder: ModelFacts | None) -> dict[str, int]:
    results, routers = spec.result_cache, spec.router.replicas
    parts = {
        "routers": ROUTER_MEMORY * routers,
        "Redis": spec.redis.memory if spec.context_cache.enabled else 0,
    }
    if results.enabled:
        in_routers = (results.memory or results.max_memory) * routers
        parts["result cache"] = in_routers + results.redis_memory * results.shards
    if embedder and needs_embedder(spec):
        parts["embedder"] = size_embedder(embedder).pod.memory
    return parts


def beside_pods(spec: ServiceSpec, embedder: ModelFacts | None = None) -> Amount:
    return Amount(memory=sum(parts_beside_pods(spec, embedder).values()))


def reservation(spec: ServiceSpec, sizing: Sizing, embedder: ModelFacts | None = None) -> Amount:
    return sizing.pod * spec.replicas + beside_pods(spec, embedder)


def quota_use(spec: ServiceSpec, reserved: Amount) -> Use:
    return {"services": 1, "pods": spec.replicas, "memory": reserved.memory, "gpus": reserved.gpus}


def needs_embedder(spec: ServiceSpec) -> bool:
    return spec.result_cache.enabled and spec.result_cache.match == "semantic"


def sized_by(spec: ServiceSpec) -> tuple[object, ...]:
    """The settings that a pod's sizing follows from."""
    engine = spec.engine
    return (
        *(spec.model, spec.template, spec.gpus_per_pod, spec.cores_per_pod, spec.context_cache),
        *(engine.dtype, engine.max_model_len, engine.device_cache),
    )


def size_pod(
    spec: ServiceSpec, model: ModelFacts, room: Room, embedder: ModelFacts | None = None
) -> Sizing:
    several = spec.template == "single-machine-multi-gpu"
    gpus = (spec.gpus_per_pod or (2 if several else 1)) if room.capacity.gpus else 0
    # Half of the cores at most, which leaves some for a second pod and for rolling updates.
    share = min(_MOST_CPU_CORES, room.most_cores, len(room.capacity.cores) // max(2, spec.replicas))
    cores = 0 if gpus else spec.cores_per_pod or max(1, share)
    bare = _without_caches(model, spec.engine.dtype, cores, gpus, room.gpu_memory)
    room = room.within_quota().after(beside_pods(spec, embedder))
    with_device = _size_device_cache(spec, model, room, bare)
    return _size_context_cache(spec, room, with_device)


def size_embedder(model: ModelFacts) -> Sizing:
    """Always on CPU: the pods' caches fill their GPUs, and must not shrink to make room."""
    longest = min(model.max_tokens, _CPU_MODEL_LEN)
    pod = _without_caches(model, "auto").model_copy(update={"max_model_len": longest})
    return pod.model_copy(update={"device_cache": pod.least_device_cache})


def _suitable_dtype(model: ModelFacts, on_gpu: bool) -> str:
    if model.task != "generate" and model.stored_dtype == "float32":
        # bfloat16 keeps under three digits, and these models' numbers are the answer itself.
        return "float16" if on_gpu else "float32"
    return "float16" if model.stored_dtype == "float16" and on_gpu else "bfloat16"


def _without_caches(
    model: ModelFacts, dtype: str, cores: int = 0, gpus: int = 0, gpu_memory: int = 0
) -> Sizing:
    if dtype == "auto":
        dtype = _suitable_dtype(model, on_gpu=bool(gpus))
    gpu_runtime = LARGE_GPU_RUNTIME if gpu_memory >= _LARGE_GPU else SMALL_GPU_RUNTIME
    tokenizer = 0 if model.task == "generate" else model.vocabulary * _POOLING_RUNTIME_A_TOKEN
    return Sizing(
        device="cuda" if gpus else "cpu",
        dtype=dtype,
        gpus=gpus,
        cores=cores,
        max_model_len=0,
        token_bytes=model.token_bytes(dtype, ranks=gpus or 1),
        weights=model.weight_bytes(dtype),
        device_runtime=gpu_runtime * gpus or CPU_POD_RUNTIME + tokenizer,
        device_cache=0,
        context_cache=0,
    )


def _size_device_cache(spec: ServiceSpec, model: ModelFacts, room: Room, pod: Sizing) -> Sizing:
    if pod.gpus:
        usable = int(room.gpu_memory * pod.gpus * _GPU_SHARE)
        spare, longest = usable - sum(pod.device_parts.values()), model.max_tokens
    else:
        spare = (room.memory_for_each(spec.replicas, pod.pod) - pod.pod.memory) // 4
        longest = min(model.max_tokens, _CPU_MODEL_LEN)
    asked = spec.engine.device_cache
    available = round_down(spare) if asked is None else asked
    held = max(pod.tokens_in(available) - pod.block_tokens, pod.block_tokens)
    pod = pod.model_copy(update={"max_model_len": spec.engine.max_model_len or min(longest, held)})
    if asked is None:
        wanted = available if pod.gpus else pod.size_for(2 * pod.max_model_len + pod.block_tokens)
        asked = max(pod.least_device_cache, min(available, wanted))
    return pod.model_copy(update={"device_cache": asked})


def _size_context_cache(spec: ServiceSpec, room: Room, pod: Sizing) -> Sizing:
    if not spec.context_cache.enabled:
        return pod
    capacity = spec.context_cache.capacity
    if capacity is None:
        each = room.memory_for_each(spec.replicas, pod.pod)
        spare = min(each - pod.pod.memory, room.shared_memory // spec.replicas)
        wanted = pod.device_cache * (2 if pod.gpus else 4)
        capacity = max(pod.size_for(1), round_down(min(wanted, spare // 2)))
    return pod.model_copy(update={"context_cache": capacity})
