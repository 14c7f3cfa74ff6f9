"""vLLM's own host cache, with what it needs to be the equal of Keepwarm's on a CPU."""

from pathlib import Path
from typing import Any

from vllm.v1.kv_offload.cpu.manager import CPUOffloadingManager
from vllm.v1.kv_offload.cpu.shared_offload_region import SharedOffloadRegion
from vllm.v1.kv_offload.cpu.spec import CPUOffloadingSpec

from inference.engine.cpu_copy import CpuCopyWorker


class HostCache(CPUOffloadingSpec):  # type: ignore[misc]
    def get_worker(self, kv_caches: Any) -> CpuCopyWorker:
        region = SharedOffloadRegion(
            engine_id=self.config.engine_id,
            num_chunks=self.num_chunks,
            rank=0,
            kv_bytes_per_chunk=self.kv_bytes_per_chunk,
            cpu_page_size=self.cpu_page_size_per_worker,
        )
        # Without a name, the memory goes when the pod does.
        Path(region.mmap_path).unlink()
        region._creator = False
        return CpuCopyWorker(kv_caches, region)

    def get_manager(self) -> Any:
        return _Manager(
            num_chunks=self.num_chunks,
            cache_policy=self.eviction_policy,
            enable_events=self.kv_events_config.enable_kv_cache_events,
        )


class _Manager(CPUOffloadingManager):  # type: ignore[misc]
    def on_request_finished(self, req_context: Any) -> None:
        super().on_request_finished(req_context)
        # As in Keepwarm's pods, a hit in the device cache counts as a use of the host's copy.
        self.touch(list(req_context._offload_key_positions), req_context)
