"""vLLM's host cache, opened to peers and announced in the index, under any eviction policy."""

from collections.abc import Collection, Sequence
from typing import Any

from vllm.v1.kv_offload.base import ReqContext
from vllm.v1.kv_offload.cpu.shared_offload_region import SharedOffloadRegion
from vllm.v1.kv_offload.tiering.manager import CPUPrimaryTierOffloadingManager

from inference.engine.announcer import Announcer
from inference.engine.conversation_cache import ConversationCache
from inference.peers.pool import HostPool
from inference.tally import Tally


class HostTier(CPUPrimaryTierOffloadingManager):
    """Computed and pulled blocks both arrive through `prepare_store` and `complete_store`."""

    def __init__(
        self,
        region: SharedOffloadRegion,
        eviction: str,
        block_tokens: int,
        announcer: Announcer,
        tally: Tally,
    ) -> None:
        super().__init__(num_chunks=region.num_chunks, mmap_region=region)
        if eviction == "conversation":
            self._policy = ConversationCache(region.num_chunks, block_tokens)
        memory = self.get_kv_memoryview()
        self.pool = HostPool(memory, block_bytes=memory.strides[0], tally=tally)
        self.announcer = announcer
        self._capacity_tokens = region.num_chunks * block_tokens
        self._slots_being_written: dict[bytes, int] = {}

    def keys_that_fit(self, request: ReqContext) -> list[bytes]:
        """The request's keys in order, as far as the whole cache could hold them."""
        return [key for key in request._offload_key_positions if self._fits(key, request)]

    def prepare_store(self, keys: Collection[bytes], req_context: ReqContext) -> Any:
        # The tail of a longer prompt would evict its head, without which it is of no use.
        return self._prepare([key for key in keys if self._fits(key, req_context)], req_context)

    def reserve(self, keys: Sequence[bytes], context: ReqContext) -> list[tuple[bytes, int]]:
        """Slots for blocks that no request has asked for. `complete_store` must follow."""
        prepared = self._prepare(keys, context)
        reserved = prepared.keys_to_store if prepared else ()
        return [(key, self._slots_being_written[key]) for key in reserved]

    def _prepare(self, keys: Sequence[bytes], context: ReqContext) -> Any:
        prepared = super().prepare_store(keys, context)
        if prepared is not None:
            for key in prepared.evicted_keys:
                self.pool.release(key)
                self.announcer.note("host", key, held=False)
            slots = prepared.store_spec.chunk_ids.tolist()
            self._slots_being_written.update(zip(prepared.keys_to_store, slots, strict=True))
        return prepared

    def complete_store(
        self, keys: Collection[bytes], req_context: ReqContext, success: bool = True
    ) -> None:
        super().complete_store(keys, req_context, success)
        for key in keys:
            slot = self._slots_being_written.pop(key)
            if success:
                self.pool.hold(key, slot)
                self.announcer.note("host", key, held=True)

    def on_request_finished(self, req_context: ReqContext) -> None:
        super().on_request_finished(req_context)
        # vLLM refreshes only what it loaded or stored, so a head that was a device hit would age
        # before its tail.
        keys = self.keys_that_fit(req_context)
        self.touch(keys, req_context)
        self.pool.use(keys)

    def _fits(self, key: bytes, request: ReqContext) -> bool:
        return bool(request.get_offload_key_position(key) <= self._capacity_tokens)
