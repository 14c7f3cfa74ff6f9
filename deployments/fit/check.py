"""Finds what keeps a spec from fitting, and the nearest setting that fits."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field

from deployments.fit.resources import Room
from deployments.fit.sizing import Sizing, beside_pods, reservation, size_pod
from deployments.spec import ServiceSpec
from deployments.units import MIB, round_down, show_size, write_size
from deployments.weights.facts import ModelFacts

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


@dataclass(frozen=True)
class Fit:
    spec: ServiceSpec
    model: ModelFacts
    room: Room
    sizing: Sizing
    problem: Problem | None

    @property
    def notices(self) -> Iterator[str]:
        cores = self.room.taken.cores + self.sizing.cores * self.spec.replicas
        if self.sizing.cores and cores > len(self.room.capacity.cores):
            yield (
                f"Pods in this resource group would ask for {cores} cores and it has "
                f"{len(self.room.capacity.cores)}, so they will share cores and run slower."
            )
        if 0 < self.sizing.context_tokens < self.sizing.device_tokens:
            yield (
                "The context cache is smaller than the device cache, so it adds "
                "sharing between pods but few hits of its own."
            )

    @property
    def has_room_to_roll(self) -> bool:
        return self.room.after(reservation(self.spec, self.sizing)).holds(self.sizing.pod) > 0


def check_fit(spec: ServiceSpec, model: ModelFacts, room: Room, kept: Sizing | None = None) -> Fit:
    """`kept` is the sizing of running pods, which stays as long as it fits."""
    if kept and not (_mismatch(spec, model, room, kept) or _shortage(spec, room, kept)):
        return Fit(spec, model, room, kept, None)
    sizing = size_pod(spec, model, room)
    problem = _mismatch(spec, model, room, sizing)
    if not problem and (cause := _shortage(spec, room, sizing)):
        problem = _with_nearest(spec, model, room, sizing, cause)
    return Fit(spec, model, room, sizing, problem)


def _mismatch(spec: ServiceSpec, model: ModelFacts, room: Room, pod: Sizing) -> Problem | None:
    """Settings that contradict each other or the model, however much memory there is."""

    def problem(path: str, cause: str, nearest: str | int | bool | None) -> Problem:
        return Problem(path, cause, {path: nearest})

    group, several = spec.resource_group, spec.template == "single-machine-multi-gpu"
    if spec.context_cache.enabled and not model.full_attention:
        cause = (
            f"{model.id} is a {model.architecture}, which is not known to attend to the whole "
            "prompt in every layer. The context cache is for full-attention models, "
            "such as Qwen3 and Llama."
        )
        return problem("context_cache.enabled", cause, False)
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
    if pod.cores > (cores := len(room.capacity.cores)):
        return problem("cores_per_pod", f"Resource group {group} has {cores} cores.", cores)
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


def _shortage(spec: ServiceSpec, room: Room, pod: Sizing) -> str | None:
    def itemised(parts: dict[str, int]) -> str:
        items = ", ".join(f"{name} {show_size(size)}" for name, size in parts.items() if size)
        return f"{show_size(sum(parts.values()))} a pod ({items})"

    total, group = reservation(spec, pod), f"resource group {spec.resource_group}"
    if pod.gpus and sum(pod.device_parts.values()) > room.gpu_memory * pod.gpus:
        have = "its GPU has" if pod.gpus == 1 else f"its {pod.gpus} GPUs have"
        return (
            f"Needs GPU memory of {itemised(pod.device_parts)}, "
            f"and {have} {show_size(room.gpu_memory * pod.gpus)}."
        )
    if total.gpus > room.gpus:
        return (
            f"Needs {total.gpus} of the {len(room.capacity.gpus)} GPUs in {group}, "
            f"which has {room.gpus} free."
        )
    if total.memory > room.memory:
        return (
            f"Needs {show_size(total.memory)} of RAM: {spec.replicas} × {itemised(pod.ram_parts)} "
            f"and {show_size(beside_pods(spec).memory)} beside the pods. "
            f"The {group} has {show_size(room.memory)} free."
        )
    if total.shared_memory > room.shared_memory:
        return (
            f"The context caches need {show_size(total.shared_memory)} of shared memory "
            f"(/dev/shm), and {group} has {show_size(room.shared_memory)} free."
        )
    return None


def _with_nearest(
    spec: ServiceSpec, model: ModelFacts, room: Room, pod: Sizing, cause: str
) -> Problem:
    def runs_short(settings: Settings) -> bool:
        changed = spec.with_values(settings)
        return bool(_shortage(changed, room, size_pod(changed, model, room)))

    def fits(settings: Settings) -> bool:
        changed = spec.with_values(settings)
        sizing = size_pod(changed, model, room)
        return not (_mismatch(changed, model, room, sizing) or _shortage(changed, room, sizing))

    def largest(path: str, values: range, as_size: bool = False) -> Settings:
        def setting(value: int) -> Settings:
            return {path: write_size(round_down(value)) if as_size else value}

        first_short = bisect_left(values, True, key=lambda value: runs_short(setting(value)))
        return setting(values[max(0, first_short - 1)] if values else values.start)

    def candidates() -> Iterator[Settings]:
        asked = {
            "context_cache.capacity": spec.context_cache.capacity,
            "engine.device_cache": spec.engine.device_cache,
        }
        ceiling = room.capacity.memory + room.gpu_memory * pod.gpus
        for path, size in asked.items():
            if size:
                yield largest(path, range(MIB, min(size, ceiling), MIB), as_size=True)
        asked["engine.max_model_len"] = spec.engine.max_model_len
        if spec.engine.max_model_len:
            yield largest("engine.max_model_len", range(128, pod.max_model_len, 128))
        yield largest("replicas", range(1, spec.replicas))
        yield largest("redis.memory", range(16 * MIB, min(spec.redis.memory, ceiling), MIB), True)
        automatic: Settings = {path: None for path, value in asked.items() if value}
        yield automatic
        yield {"replicas": 1, **automatic}
        for gpus in range(pod.gpus + 1, min(room.gpus, 16) + 1):
            yield {"template": "single-machine-multi-gpu", "gpus_per_pod": gpus}

    if nearest := next(filter(fits, candidates()), None):
        return Problem(next(iter(nearest)), cause, nearest)
    other = " or stop another service" if room.taken.memory else ""
    return Problem("model", f"{cause} Choose a smaller model{other}.")
