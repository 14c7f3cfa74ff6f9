"""The digest of all that decides a block's bytes, besides its tokens and salt."""

import hashlib
import platform
from pathlib import Path

import msgspec
import torch
import vllm
from vllm.platforms import current_platform

from inference.config.command import BLOCK_TOKENS
from inference.config.pod import PodConfig
from inference.weights import weight_stamps


def namespace(config: PodConfig) -> str:
    parts = (
        config.weights_id,
        weight_stamps(config.model_path),
        Path(config.model_path, "config.json").read_text(),
        config.dtype,
        config.max_model_len,  # some models scale their positions by it
        config.ranks,
        BLOCK_TOKENS[config.device],
        vllm.__version__,
        _hardware(config),
    )
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


def _hardware(config: PodConfig) -> str:
    """What vLLM chooses its attention kernel by. Kernels lay out a block differently."""
    if config.device == "cuda":
        return f"cuda {current_platform.get_device_capability()}"
    return f"cpu {platform.machine()} amx={torch.cpu._is_amx_tile_supported()}"
