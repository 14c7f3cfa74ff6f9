"""The `conversation` eviction policy in the form that vLLM's host cache takes."""

from collections.abc import Iterable, Sequence
from typing import Any

from vllm.v1.kv_offload.base import ReqContext
from vllm.v1.kv_offload.cpu.policies.base import CachePolicy, ChunkStatus

from inference.eviction.policy import ConversationPolicy

HAND_OFF = "hand-off"  # how the id of a context that is no request begins


class _Ended:
    """Marks a request that the policy has learned from."""


class ConversationCache(CachePolicy):
    def __init__(self, cache_capacity: int, block_tokens: int) -> None:
        super().__init__(cache_capacity)
        self._block_tokens = block_tokens
        self.clear()

    def clear(self) -> None:
        self._policy = ConversationPolicy(self.cache_capacity, self._block_tokens)
        self._chunks: dict[bytes, ChunkStatus] = {}
        # `insert` is not told the request, and may come steps after `on_store_miss`, which is.
        self._parents: dict[bytes, bytes | None] = {}

    def get(self, key: bytes) -> ChunkStatus | None:
        return self._chunks.get(key)

    def on_store_miss(self, keys: Iterable[bytes], req_context: ReqContext) -> None:
        if not req_context.req_id.startswith(HAND_OFF):
            missing, parent = set(keys), None
            for key in req_context._offload_key_positions:
                if key in missing:
                    self._parents[key] = parent
                parent = key

    def insert(self, key: bytes, chunk: ChunkStatus) -> None:
        self._chunks[key] = chunk
        self._policy.add(key, self._parents.pop(key, None))

    def remove(self, key: bytes) -> None:
        del self._chunks[key]
        self._policy.remove(key)

    def touch(self, keys: Iterable[bytes], req_context: ReqContext) -> None:
        if req_context.req_id.startswith(HAND_OFF):
            self._policy.adopt(list(keys))
        elif not req_context.get_state(_Ended):
            self._policy.claim(keys)

    def on_request_finished(
        self,
        key_groups: Sequence[Sequence[bytes]],
        insertion_only_keys: set[bytes],
        reused_keys: set[bytes],
        req_context: ReqContext,
    ) -> None:
        if req_context.req_id.startswith(HAND_OFF):
            return
        req_context.set_state(_Ended())
        # `key_groups` lacks what the device tier served.
        keys = list(req_context._offload_key_positions)
        for key in keys:
            self._parents.pop(key, None)
        self._policy.visit(keys[: self.cache_capacity])

    def evict(self, n: int, protected: set[bytes]) -> list[tuple[bytes, Any]] | None:
        chunks = self._chunks
        evicted = self._policy.evict(n, lambda key: key in protected or chunks[key].ref_cnt != 0)
        return None if evicted is None else [(key, chunks.pop(key)) for key in evicted]
