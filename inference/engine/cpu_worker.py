"""vLLM's CPU worker, made fast on processors that have no 16-bit arithmetic.

There vLLM falls back to a torch kernel that takes nine times as long as multiplying in 32 bits
(on an AVX2 core, 256 rows). Widening the numbers for each product keeps weights and caches small.
"""

from typing import Any

import torch
from torch.nn.functional import linear
from vllm.v1.worker.cpu_worker import CPUWorker

from inference.engine.lone_rank import open_no_ports

# With fewer rows, widening the weights takes longer than it saves.
_MIN_ROWS = 3
# Weights are widened in slices that stay in the processor's cache.
_SLICE_NUMBERS = 2**20


class CpuWorker(CPUWorker):
    def init_device(self) -> None:
        if self.parallel_config.world_size == 1:
            open_no_ports()
        super().init_device()

    def load_model(self, *args: Any, **kwargs: Any) -> None:
        super().load_model(*args, **kwargs)
        for layer in self.get_model().modules():
            # A layer that got one of vLLM's own kernels has given its weights to it.
            if hasattr(layer, "cpu_linear") and layer.weight.numel() and _is_slow(layer.weight):
                layer.cpu_linear = _widened_linear


def _is_slow(weight: Any) -> bool:
    if weight.dtype == torch.bfloat16:
        return not torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return weight.dtype == torch.float16 and not torch.ops.mkldnn._is_mkldnn_fp16_supported()


def _widened_linear(x: Any, weight: Any, bias: Any) -> Any:
    if x.numel() < _MIN_ROWS * x.shape[-1]:
        return linear(x, weight, bias)
    wide = x.float()
    product = x.new_empty(*x.shape[:-1], len(weight))
    step = max(1, _SLICE_NUMBERS // weight.shape[1])
    for start in range(0, len(weight), step):
        part = slice(start, start + step)
        part_bias = None if bias is None else bias[part].float()
        product[..., part] = linear(wide, weight[part].float(), part_bias)
    return product
