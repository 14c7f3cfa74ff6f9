"""The fit check's two memory bars."""

from dataclasses import dataclass

from console.bars import Segment, stack
from deployments.fit.check import Fit
from deployments.fit.resources import counted


@dataclass(frozen=True)
class MemoryBar:
    title: str
    scope: str
    parts: dict[str, int]
    total: int

    @property
    def used(self) -> int:
        return sum(self.parts.values())

    @property
    def excess(self) -> int:
        return max(0, self.used - self.total)

    @property
    def limit_at(self) -> float:
        return 100 * self.total / self.used

    @property
    def segments(self) -> list[Segment]:
        parts = self.parts | {"free": self.total - self.used}
        return stack({name: size for name, size in parts.items() if size > 0})


def memory_bars(fit: Fit) -> list[MemoryBar]:
    spec, pod, room = fit.spec, fit.sizing, fit.room
    if room.obstacle or (pod.gpus and not room.gpu_memory):
        return []
    if pod.gpus:
        scope = f"one pod, {pod.gpus} × {room.capacity.gpus[0].name}"
        parts, total = pod.device_parts, room.gpu_memory * pod.gpus
    else:
        scope = f"one pod's share of {"a node's " if room.nodes else ''}RAM, on CPU"
        parts = pod.ram_parts
        total = room.after(fit.beside_pods).memory_for_each(spec.replicas, pod.pod)
    ram = {name: size * spec.replicas for name, size in pod.ram_parts.items()}
    for name, size in fit.parts_beside_pods.items():
        part = name if name in ("result cache", "embedder") else "runtime"
        ram[part] = ram.get(part, 0) + size
    nodes = f"{counted(len(room.nodes), 'node')} of " if room.nodes else ""
    others = "other pods" if room.nodes else "other services"
    return [
        MemoryBar("Device memory", scope, parts, total),
        MemoryBar(
            "RAM",
            f"all pods, {nodes}resource group {spec.resource_group}",
            {others: room.taken.memory, **ram},
            room.capacity.memory,
        ),
    ]
