"""What a resource group has, and what is spoken for."""

from dataclasses import dataclass, field, replace

from deployments.fit.quota import Quota
from deployments.units import show_size


@dataclass(frozen=True)
class Gpu:
    uuid: str
    name: str
    memory: int


@dataclass(frozen=True)
class Capacity:
    cores: tuple[int, ...]
    memory: int
    shared_memory: int  # the part of `memory` that context caches can use
    gpus: tuple[Gpu, ...] = ()
    nodes: int | None = None  # on a cluster
    trouble: str = ""  # why a cluster cannot be read now. The rest is then as it was last seen.

    def __str__(self) -> str:
        if self.trouble and not self.nodes:
            return "cannot be reached"
        nodes = [] if self.nodes is None else [counted(self.nodes, "node")]
        parts = counted(len(self.cores), "core"), show_size(self.memory), self._shown_gpus
        return ", ".join([*nodes, *parts]) if self.nodes != 0 else "no node"

    @property
    def _shown_gpus(self) -> str:
        names = {gpu.name for gpu in self.gpus}
        if len(names) == 1:
            return f"{len(self.gpus)} × {names.pop()}"
        return counted(len(self.gpus), "GPU")


@dataclass(frozen=True)
class Amount:
    memory: int = 0
    shared_memory: int = 0
    cores: int = 0
    gpus: int = 0

    def __add__(self, other: Amount) -> Amount:
        return Amount(*(a + b for a, b in zip(self._parts, other._parts, strict=True)))

    def __mul__(self, count: int) -> Amount:
        return Amount(*(part * count for part in self._parts))

    def __or__(self, other: Amount) -> Amount:
        """The larger of the two in each resource."""
        return Amount(*map(max, self._parts, other._parts, strict=True))

    @property
    def millicores(self) -> int:
        """What a pod requests on a cluster. It is less than it may use, so that pods can share."""
        return 250 * self.cores + 1000 * self.gpus

    @property
    def _parts(self) -> tuple[int, ...]:
        return self.memory, self.shared_memory, self.cores, self.gpus


@dataclass(frozen=True)
class Node:
    """Of a cluster. What is free is what the pods of no other service or program request."""

    name: str
    cores: int
    free_millicores: int
    free_memory: int
    free_gpus: int

    def seats(self, pod: Amount) -> int:
        """How many such pods fit. A pod must need memory."""
        pairs = (
            (self.free_memory, pod.memory),
            (self.free_millicores, pod.millicores),
            (self.free_gpus, pod.gpus),
        )
        seats = min(free // needed for free, needed in pairs if needed)
        return seats if pod.cores <= self.cores else 0


@dataclass(frozen=True)
class Room:
    """A resource group as one service sees it."""

    capacity: Capacity
    taken: Amount = Amount()
    quota: Quota = field(default_factory=Quota)
    nodes: tuple[Node, ...] | None = None  # on a cluster, where each pod must fit one
    obstacle: str = ""  # why no pod can run here, however small

    @property
    def memory(self) -> int:
        return max(0, self.capacity.memory - self.taken.memory)

    @property
    def shared_memory(self) -> int:
        return max(0, self.capacity.shared_memory - self.taken.shared_memory)

    @property
    def gpus(self) -> int:
        return max(0, len(self.capacity.gpus) - self.taken.gpus)

    @property
    def gpu_memory(self) -> int:
        """A pod may be given any of the GPUs, so the smallest counts."""
        return min((gpu.memory for gpu in self.capacity.gpus), default=0)

    @property
    def most_cores(self) -> int:
        """That one pod can have."""
        return max((node.cores for node in self.nodes or ()), default=len(self.capacity.cores))

    def memory_for_each(self, count: int, pod: Amount) -> int:
        """The most that each of `count` pods can have, if they need what `pod` does otherwise."""
        if self.nodes is None:
            return self.memory // count
        shares = sorted(
            node.free_memory // sharing
            for node in self.nodes
            for sharing in range(1, min(count, node.seats(replace(pod, memory=1))) + 1)
        )
        return min(self.memory // count, shares[-count:][0] if shares else 0)

    def holds(self, amount: Amount, placed: int = 0) -> int:
        """How many times `amount` fits. Cores are shared when short, so they set no limit.

        `placed` such pods are among what is taken, but not among what the nodes hold.
        """
        pairs = (
            (self.memory, amount.memory),
            (self.shared_memory, amount.shared_memory),
            (self.gpus, amount.gpus),
        )
        in_all = min(free // needed for free, needed in pairs if needed)
        if self.nodes is None:
            return in_all
        return max(0, min(in_all, sum(node.seats(amount) for node in self.nodes) - placed))

    def after(self, amount: Amount) -> Room:
        return replace(self, taken=self.taken + amount, quota=Quota())

    def within_quota(self) -> Room:
        """With no more free memory than the workspace has left."""
        if "memory" not in self.quota.limits:
            return self
        return self.after(Amount(memory=max(0, self.memory - self.quota.left("memory"))))


def counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count > 1)}"
