"""The device tier is vLLM's prefix cache. This only reports what enters and leaves it."""

from typing import Any

from vllm.v1.core.block_pool import BlockHashToBlockMap

from inference.engine.announcer import Announcer


class AnnouncedBlocks(BlockHashToBlockMap):
    """Used instead of vLLM's KV events, which copy every block's tokens and need a socket."""

    def __init__(self, announcer: Announcer) -> None:
        super().__init__()
        self._announcer = announcer

    def insert(self, key: bytes, block: Any) -> None:
        super().insert(key, block)
        self._announcer.note("device", key, held=True)

    def pop(self, key: bytes, block_id: int) -> Any:
        block = super().pop(key, block_id)
        # Two requests that computed the same block each have a copy.
        self._announcer.note("device", key, held=self.get_one_block(key) is not None)
        return block
