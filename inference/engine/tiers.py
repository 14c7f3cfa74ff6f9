"""Puts the host and peer tiers together, as vLLM's offloading framework asks."""

import dataclasses
from pathlib import Path
from typing import Any

from vllm.v1.kv_offload.base import CanonicalKVCaches, OffloadingWorker
from vllm.v1.kv_offload.config import OffloadingConfig
from vllm.v1.kv_offload.cpu.gpu_worker import CPUOffloadingWorker
from vllm.v1.kv_offload.cpu.shared_offload_region import SharedOffloadRegion
from vllm.v1.kv_offload.tiering.manager import TieringOffloadingManager
from vllm.v1.kv_offload.tiering.spec import TieringOffloadingSpec

from inference.engine.announcer import Announcer
from inference.engine.cpu_copy import CpuCopyWorker
from inference.engine.host_tier import HostTier
from inference.engine.namespace import namespace
from inference.engine.peer_tier import PeerTier
from inference.index import PodRecord
from inference.life import Life
from inference.publisher import Publisher
from inference.tally import Tally


class Tiers(TieringOffloadingSpec):
    """vLLM makes one for each rank, which it asks for a worker, and then one for the scheduler."""

    def __init__(self, config: OffloadingConfig) -> None:
        self._life = Life.current()
        # The engine's id names the host cache's file.
        super().__init__(dataclasses.replace(config, engine_id=self._life.pool_name))
        if len(config.groups) != 1:
            raise ValueError("The context cache needs a model whose layers all attend alike.")
        if not self.num_chunks:
            raise ValueError(
                f"The context cache must hold at least one block ({self.kv_bytes_per_chunk} bytes)."
            )

    def get_worker(self, kv_caches: CanonicalKVCaches) -> OffloadingWorker:
        region = self._map(0 if self.replicated_layout else self.config.parallel.rank)
        if self._life.config.device == "cpu":
            return CpuCopyWorker(kv_caches, region)
        return CPUOffloadingWorker(kv_caches, self.blocks_per_chunk, self.num_chunks, region)

    def get_manager(self) -> Any:
        config, cache = self._life.config, self._life.config.context_cache
        assert cache is not None
        region = self._map(rank=None)
        # Every rank has mapped the file by now. Without a name, it goes when they do.
        Path(region.mmap_path).unlink()
        self._life.host_blocks_path.write_text(str(self.num_chunks))
        record = PodRecord(
            name=config.name,
            incarnation=self._life.incarnation,
            namespace=namespace(config),
            peer_host=config.peer_host,
            peer_port=cache.peer_port,
            sequence=0,
        )
        announcer = Announcer(Publisher(cache.redis_url, record))
        tally = Tally(self._life.tally_path)
        host = HostTier(region, self.eviction_policy, self.tokens_per_hash, announcer, tally)
        peers = PeerTier(self, host, record, config, cache.redis_url)
        return TieringOffloadingManager(primary_tier=host, secondary_tiers=[peers])

    def _map(self, rank: int | None) -> SharedOffloadRegion:
        region = SharedOffloadRegion(
            engine_id=self.config.engine_id,
            num_chunks=self.num_chunks,
            rank=rank,
            kv_bytes_per_chunk=self.kv_bytes_per_chunk,
            cpu_page_size=self.cpu_page_size_per_worker,
        )
        region._creator = False  # or it would try to unlink the file again at the end
        return region
