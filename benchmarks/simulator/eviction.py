"""What a simulated tier keeps."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Protocol

from inference.eviction.policy import ConversationPolicy


class Eviction(Protocol):
    def use(self, blocks: Sequence[bytes]) -> tuple[list[bytes], list[bytes]]:
        """Takes a prompt's leading blocks, and says which blocks came in and which went out."""

    def end(self, blocks: Sequence[bytes]) -> None:
        """Called once for each request, after its last `use`."""


class Lru:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._held: OrderedDict[bytes, None] = OrderedDict()

    def use(self, blocks: Sequence[bytes]) -> tuple[list[bytes], list[bytes]]:
        held, added = self._held, []
        for block in reversed(blocks[: self._capacity]):  # so that a prefix loses its tail first
            if block in held:
                held.move_to_end(block)
            else:
                held[block] = None
                added.append(block)
        return added, [held.popitem(last=False)[0] for _ in range(len(held) - self._capacity)]

    def end(self, blocks: Sequence[bytes]) -> None:
        pass


class Conversations:
    """The pods' own policy. As in a pod, room is made before blocks are stored."""

    def __init__(self, capacity: int, block_tokens: int) -> None:
        self._capacity = capacity
        self._policy = ConversationPolicy(capacity, block_tokens)

    def use(self, blocks: Sequence[bytes]) -> tuple[list[bytes], list[bytes]]:
        policy, blocks = self._policy, blocks[: self._capacity]
        links = zip(blocks, (None, *blocks), strict=False)
        added = {block: parent for block, parent in links if block not in policy}
        excess = max(0, len(policy) + len(added) - self._capacity)
        evicted = policy.evict(excess, set(blocks).__contains__)
        assert evicted is not None
        for block, parent in added.items():
            policy.add(block, parent)
        return list(added), evicted

    def end(self, blocks: Sequence[bytes]) -> None:
        self._policy.visit(blocks[: self._capacity])


# By `context_cache.eviction`. Each takes a capacity in blocks and the tokens in a block.
POLICIES: dict[str, Callable[[int, int], Eviction]] = {
    "lru": lambda capacity, _: Lru(capacity),
    "conversation": Conversations,
}
