"""What can keep a spec from fitting: settings that disagree, and too little room."""

from dataclasses import dataclass, field

from deployments.fit.resources import Node, Room, counted
from deployments.fit.sizing import Sizing, needs_embedder, parts_beside_pods, quota_use, reservation
from deployments.spec import ServiceSpec
from deployments.units import show_size, write_size
from deployments.weights.facts import ModelFacts
from inference.config.arguments import parse_engine_args

_FORCED_USAGE = "--enable-force-include-usage"

Settings = dict[str, str | int | bool | None]  # by dotted path; None is "automatic"


@dataclass(frozen=True)
class Problem:
    path: str
    cause: str
    nearest: Settings = field(default_factory=dict)

    @property
    def advice(self) -> str:
        return " and ".join(
            f"{path} to {'automatic' if value is None else str(value).replace('False', 'false')}"
            for path, value in self.nearest.items()
        )

    def __str__(self) -> str:
        return f"{self.cause} Set {self.advice}." if self.nearest else self.cause


def mismatch(spec: ServiceSpec, model: ModelFacts, room: Room, pod: Sizing) -> Problem | None:
    """Settings that contradict each other or the model, however much memory there is."""

    def problem(path: str, cause: str, nearest: str | int | bool | None) -> Problem:
        return Problem(path, cause, {path: nearest})

    group, several = spec.resource_group, spec.template == "single-machine-multi-gpu"
    if room.obstacle:
        return Problem("resource_group", room.obstacle)
    if pod.gpus and not room.gpu_memory:
        cause = f"The nodes of resource group {group} do not say how much memory their GPUs have."
        return Problem("resource_group", f"{cause} Ask an administrator to set its GPU memory.")
    if spec.context_cache.enabled and not model.full_attention:
        cause = (
            f"{model.id} is a {model.architecture}, which is not known to attend to the whole "
            "prompt in every layer. The context cache is for full-attention models, "
            "such as Qwen3 and Llama."
        )
        return problem("context_cache.enabled", cause, False)
    if spec.result_cache.enabled and parse_engine_args(spec.engine.args).get(_FORCED_USAGE):
        cause = f"The result cache sends usage only to clients that ask. Remove {_FORCED_USAGE}."
        return Problem("engine.args", cause)
    if needs_embedder(spec) and model.task != "generate":
        cause = f"Only chats are matched by meaning, and {model.id} generates no text."
        return problem("result_cache.match", cause, "exact")
    results = spec.result_cache
    if results.enabled and results.match == "normalized" and model.task == "classify":
        return problem("result_cache.match", "Classes and scores match only exactly.", "exact")
    if results.enabled and results.images == "perceptual" and not model.sees_images:
        return problem("result_cache.images", f"{model.id} takes no images.", "content")
    if several and not pod.gpus:
        return problem("template", f"Resource group {group} has no GPU.", "single-machine")
    if spec.gpus_per_pod and not pod.gpus:
        return problem("gpus_per_pod", f"Resource group {group} has no GPU.", None)
    if pod.gpus and several != (pod.gpus > 1):
        cause = f"Template {spec.template} gives a pod {'several GPUs' if several else 'one GPU'}."
        return problem("gpus_per_pod", cause, None)
    if pod.gpus and not _splits(model, pod.gpus):
        cause = (
            f"The model's {model.heads} heads and {model.kv_heads} KV heads "
            f"do not split over {pod.gpus} GPUs."
        )
        fewer = [count for count in range(2, pod.gpus) if _splits(model, count)]
        single: Settings = {"template": "single-machine", "gpus_per_pod": None}
        return Problem("gpus_per_pod", cause, {"gpus_per_pod": fewer[-1]} if fewer else single)
    if pod.cores > (cores := room.most_cores):
        holder = "The largest node of resource group" if room.nodes else "Resource group"
        return problem("cores_per_pod", f"{holder} {group} has {cores} cores.", cores)
    if pod.max_model_len > model.max_tokens:
        cause = f"{model.id} stops at {model.max_tokens:,} tokens."
        return problem("engine.max_model_len", cause, model.max_tokens)
    if pod.device_tokens < pod.max_model_len:
        cause = (
            f"A device cache of {show_size(pod.device_cache)} holds {pod.device_tokens:,} tokens, "
            f"and one request may have {pod.max_model_len:,}."
        )
        return problem("engine.device_cache", cause, write_size(pod.least_device_cache))
    if spec.context_cache.enabled and not pod.context_tokens:
        cause = f"The context cache must hold at least one block of {pod.block_tokens} tokens."
        return problem("context_cache.capacity", cause, write_size(pod.size_for(1)))
    return None


def _splits(model: ModelFacts, gpus: int) -> bool:
    return model.heads % gpus == 0 and (model.kv_heads % gpus == 0 or gpus % model.kv_heads == 0)


def shortage(spec: ServiceSpec, room: Room, pod: Sizing, embedder: ModelFacts | None) -> str | None:
    total, group = reservation(spec, pod, embedder), f"resource group {spec.resource_group}"
    if pod.gpus and sum(pod.device_parts.values()) > room.gpu_memory * pod.gpus:
        have = "its GPU has" if pod.gpus == 1 else f"its {pod.gpus} GPUs have"
        return (
            f"Needs GPU memory of {_itemised(pod.device_parts)}, "
            f"and {have} {show_size(room.gpu_memory * pod.gpus)}."
        )
    if total.gpus > room.gpus:
        return (
            f"Needs {total.gpus} of the {len(room.capacity.gpus)} GPUs in {group}, "
            f"which has {room.gpus} free."
        )
    if total.memory > room.memory:
        return (
            f"Needs {show_size(total.memory)} of RAM: {spec.replicas} × {_itemised(pod.ram_parts)} "
            f"and {_itemised(parts_beside_pods(spec, embedder), 'beside the pods')}. "
            f"The {group} has {show_size(room.memory)} free."
        )
    if total.shared_memory > room.shared_memory:
        return (
            f"The context caches need {show_size(total.shared_memory)} of shared memory "
            f"(/dev/shm), and {group} has {show_size(room.shared_memory)} free."
        )
    crowding = room.nodes and _crowding(spec, room.nodes, pod)
    return crowding or room.quota.excess(quota_use(spec, total))


def _crowding(spec: ServiceSpec, nodes: tuple[Node, ...], pod: Sizing) -> str | None:
    """There is enough in all, but a pod cannot span nodes."""
    need, group = pod.pod, f"resource group {spec.resource_group}"
    if (seats := sum(node.seats(need) for node in nodes)) < spec.replicas:
        best = max(nodes, key=lambda node: (min(node.free_gpus, need.gpus), node.free_memory))
        needed_gpus = f", {counted(need.gpus, 'GPU')}" if need.gpus else ""
        free_gpus = f", {counted(best.free_gpus, 'GPU')}" if need.gpus else ""
        return (
            f"A pod must fit one node, and the nodes of {group} hold {seats} of {spec.replicas}. "
            f"It needs {_itemised(pod.ram_parts, 'of RAM')}{needed_gpus} and "
            f"{need.millicores / 1000:g} CPU. The emptiest, {best.name}, has free "
            f"{show_size(best.free_memory)}{free_gpus} and {best.free_millicores / 1000:g} CPU."
        )
    redis = max(
        spec.redis.memory if spec.context_cache.enabled else 0,
        spec.result_cache.redis_memory if spec.result_cache.enabled else 0,
    )
    if redis > (most := max(node.free_memory for node in nodes)):
        return (
            f"A Redis of {show_size(redis)} must fit one node, and no node of {group} has over "
            f"{show_size(most)} free."
        )
    return None


def _itemised(parts: dict[str, int], where: str = "a pod") -> str:
    items = ", ".join(f"{name} {show_size(size)}" for name, size in parts.items() if size)
    return f"{show_size(sum(parts.values()))} {where} ({items})"
