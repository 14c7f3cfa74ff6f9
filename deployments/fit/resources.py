"""What a resource group has, and what is spoken for."""

from dataclasses import dataclass, field

from deployments.fit.quota import Quota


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
    trouble: str = ""  # why a cluster cannot be read now. The rest is then as it was last seen.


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
    def _parts(self) -> tuple[int, ...]:
        return self.memory, self.shared_memory, self.cores, self.gpus


@dataclass(frozen=True)
class Room:
    """A resource group as one service sees it."""

    capacity: Capacity
    taken: Amount = Amount()
    quota: Quota = field(default_factory=Quota)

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

    def holds(self, amount: Amount) -> int:
        """How many times `amount` fits. Cores are shared when short, so they set no limit."""
        pairs = (
            (self.memory, amount.memory),
            (self.shared_memory, amount.shared_memory),
            (self.gpus, amount.gpus),
        )
        return min(free // needed for free, needed in pairs if needed)

    def after(self, amount: Amount) -> Room:
        return Room(self.capacity, self.taken + amount)

    def within_quota(self) -> Room:
        """With no more free memory than the workspace has left."""
        if "memory" not in self.quota.limits:
            return self
        return self.after(Amount(memory=max(0, self.memory - self.quota.left("memory"))))
