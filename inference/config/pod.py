"""The file that describes one inference pod: `python -m inference.launcher POD.json`."""

import os
from typing import Literal

import msgspec

Device = Literal["cpu", "cuda"]
# vLLM pools for the last two. Either can also score and rerank, a classifier if it has one label.
Task = Literal["generate", "embed", "classify"]

# A container listens on every address, and learns its own from this variable.
EVERY_ADDRESS, ADDRESS_VARIABLE = "0.0.0.0", "KEEPWARM_POD_ADDRESS"
LEAVE_SECONDS = 300  # the most that `inference.leave` takes


class ContextCacheConfig(msgspec.Struct, frozen=True, kw_only=True):
    capacity_bytes: int  # for all ranks together
    eviction: str
    redis_url: str  # carries the password
    peer_port: int


class PodConfig(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    host: str
    port: int
    secret: str

    model_path: str  # a local folder
    served_names: tuple[str, ...]  # the first is the one that replies carry
    weights_id: str  # changes whenever the weights do
    task: Task = "generate"
    sees_images: bool = False
    splits_images: bool = False  # into tiles, unless its processor is told not to
    tool_call_parser: str | None = None
    reasoning_parser: str | None = None

    device: Device
    cores: tuple[int, ...] = ()
    threads: int | None = None  # None: one for each of its cores
    gpus: tuple[str, ...] = ()  # UUIDs, one for each rank

    dtype: str
    max_model_len: int
    max_num_seqs: int | None = None
    device_cache_bytes: int  # for all ranks together
    args: tuple[str, ...] = ()  # passed by check_engine_args

    context_cache: ContextCacheConfig | None = None

    @property
    def ranks(self) -> int:
        return len(self.gpus) or 1

    @property
    def peer_host(self) -> str:
        return os.environ[ADDRESS_VARIABLE] if self.host == EVERY_ADDRESS else self.host

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}"
