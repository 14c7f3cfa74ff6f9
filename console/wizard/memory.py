"""The fit check's two memory bars."""

from dataclasses import dataclass

from console.bars import Segment, stack
from deployments.fit.check import Fit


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
    if pod.gpus:
        scope = f"one pod, {pod.gpus} × {room.capacity.gpus[0].name}"
        parts, total = pod.device_parts, room.gpu_memory * pod.gpus
    else:
        scope = "one pod's share of RAM, on CPU"
        parts, total = pod.ram_parts, room.after(fit.beside_pods).memory // spec.replicas
    ram = {name: size * spec.replicas for name, size in pod.ram_parts.items()}
    for name, size in fit.parts_beside_pods.items():
        part = name if name in ("result cache", "embedder") else "runtime"
        ram[part] = ram.get(part, 0) + size
    return [
        MemoryBar("Device memory", scope, parts, total),
        MemoryBar(
            "RAM",
            f"all pods, resource group {spec.resource_group}",
            {"other services": room.taken.memory, **ram},
            room.capacity.memory,
        ),
    ]
