"""Copies blocks between the device and host tiers where the device is a CPU, as vLLM will not."""

import time
from typing import Any

from vllm.v1.kv_offload.base import CanonicalKVCaches, OffloadingWorker, TransferResult
from vllm.v1.kv_offload.cpu.shared_offload_region import SharedOffloadRegion


class CpuCopyWorker(OffloadingWorker):
    """Each copy is done on the spot: it takes a thousandth of the time that computing did."""

    def __init__(self, caches: CanonicalKVCaches, region: SharedOffloadRegion) -> None:
        self._region = region
        self._device = [layer.tensor.numpy() for layer in caches.tensors]
        self._host = [
            region.create_next_worker_view(layer.page_size_bytes).numpy()
            for layer in caches.tensors
        ]
        self._block_bytes = sum(layer.page_size_bytes for layer in caches.tensors)
        self._finished: list[TransferResult] = []

    def submit_store(self, job_id: int, src_spec: Any, dst_spec: Any) -> bool:
        return self._copy(job_id, self._device, src_spec, self._host, dst_spec)

    def submit_load(self, job_id: int, src_spec: Any, dst_spec: Any) -> bool:
        return self._copy(job_id, self._host, src_spec, self._device, dst_spec)

    def get_finished(self) -> list[TransferResult]:
        finished, self._finished = self._finished, []
        return finished

    def wait(self, job_ids: set[int]) -> None:
        """No job is ever unfinished."""

    def shutdown(self) -> None:
        self._host.clear()
        self._region.cleanup()

    def _copy(
        self, job_id: int, sources: list[Any], origin: Any, targets: list[Any], destination: Any
    ) -> bool:
        started = time.perf_counter()
        moves = list(zip(origin.block_ids.tolist(), destination.block_ids.tolist(), strict=True))
        for source, target in zip(sources, targets, strict=True):
            for from_block, to_block in moves:
                target[to_block] = source[from_block]
        size = len(moves) * self._block_bytes
        self._finished.append(TransferResult(job_id, True, size, time.perf_counter() - started))
        return True
