"""The device tier is vLLM's prefix cache. This only reports what enters and leaves it."""

from typing import Any

from vllm.v1.core.block_pool import BlockHashToBlockMap

from inference.engine.announcer import Announcer
from inference.tally import Tally


class AnnouncedBlocks(BlockHashToBlockMap):
    """Used instead of vLLM's KV events, which copy every block's tokens and need a socket."""

    def __init__(self, announcer: Announcer, tally: Tally) -> None:
        super().__init__()
        self._announcer = announcer
        self._tally = tally

    def insert(self, key: bytes, block: Any) -> None:
        super().insert(key, block)
        self._announcer.note("device", key, held=True)
        self._tally["device_blocks"] = len(self)

    def pop(self, key: bytes, block_id: int) -> Any:
        block = super().pop(key, block_id)
        # Two requests that computed the same block each have a copy.
        held = self.get_one_block(key) is not None
        self._announcer.note("device", key, held=held)
        if block is not None and not held:
            self._tally["device_blocks"] = len(self)
            self._tally.add("device_evictions")
        return block
