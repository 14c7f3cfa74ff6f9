"""Finds the smallest change that makes a spec fit its room."""

from bisect import bisect_left
from collections.abc import Iterator

from pydantic import ValidationError

from deployments.fit.problems import Problem, Settings, mismatch, shortage
from deployments.fit.resources import Room
from deployments.fit.sizing import Sizing, needs_embedder, quota_use, reservation, size_pod
from deployments.spec import ServiceSpec
from deployments.units import MIB, round_down, write_size
from deployments.weights.facts import ModelFacts


def with_nearest(
    spec: ServiceSpec,
    model: ModelFacts,
    room: Room,
    pod: Sizing,
    embedder: ModelFacts | None,
    cause: str,
) -> Problem:
    def faults(settings: Settings) -> tuple[bool, bool]:
        """Whether the changed spec runs short, and whether it is wrong in another way."""
        try:
            changed = spec.with_values(settings)
        except ValidationError:
            return False, True
        sizing = size_pod(changed, model, room, embedder)
        short = shortage(changed, room, sizing, embedder)
        return bool(short), bool(mismatch(changed, model, room, sizing))

    def runs_short(settings: Settings) -> bool:
        return faults(settings)[0]

    def fits(settings: Settings) -> bool:
        return not any(faults(settings))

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
        if room.nodes and pod.cores:
            yield largest("cores_per_pod", range(1, pod.cores))
        yield largest("replicas", range(1, spec.replicas))
        memories, results = {"redis.memory": spec.redis.memory}, spec.result_cache
        if results.enabled:
            in_routers = "result_cache.memory" if results.memory else "result_cache.max_memory"
            memories["result_cache.redis_memory"] = results.redis_memory
            memories[in_routers] = results.memory or results.max_memory
        for path, size in memories.items():
            yield largest(path, range(16 * MIB, min(size, ceiling), MIB), as_size=True)
        automatic: Settings = {path: None for path, value in asked.items() if value}
        yield automatic
        yield {"replicas": 1, **automatic}
        for gpus in range(pod.gpus + 1, min(room.gpus, 16) + 1):
            yield {"template": "single-machine-multi-gpu", "gpus_per_pod": gpus}
        if needs_embedder(spec):
            yield {"result_cache.match": "normalized"}
        if results.enabled:
            yield {"result_cache.enabled": False}

    if nearest := next(filter(fits, candidates()), None):
        return Problem(next(iter(nearest)), cause, nearest)
    if cause == room.quota.excess(quota_use(spec, reservation(spec, pod, embedder))):
        return Problem("replicas", f"{cause} Stop another service, or ask for a larger quota.")
    other = " or stop another service" if room.taken.memory else ""
    other = ", free a node or add one" if room.nodes else other
    return Problem("model", f"{cause} Choose a smaller model{other}.")
