"""The pair of real pods that the engine tests share."""

import contextlib
import os
import secrets
from dataclasses import dataclass

from benchmarks.pods import SMALL_MODEL, Pod, model_folder, own_address, running
from inference.config.command import BLOCK_TOKENS
from inference.config.pod import ContextCacheConfig, PodConfig
from tests.support.redis_server import RedisServer

BLOCK = BLOCK_TOKENS["cpu"]
BLOCK_BYTES = BLOCK * 30 * 2 * 3 * 64 * 2  # layers, key and value, heads, head size, bfloat16

# The device cache holds one prompt of the greatest length, so that one prompt can empty it. The
# second pod's host cache holds a prompt of 4,000 tokens, but not one of the greatest length.
DEVICE_BLOCKS = 34
HOST_BLOCKS = (160, 31)


def pod_config(name, secret, redis_url, *, core=0, host_blocks=8, **changes):
    """Without a `redis_url`, the context cache is off."""
    host, port, peer_port = own_address()
    cores = sorted(os.sched_getaffinity(0))
    cache = redis_url and ContextCacheConfig(
        capacity_bytes=host_blocks * BLOCK_BYTES,
        eviction="lru",
        redis_url=redis_url,
        peer_port=peer_port,
    )
    settings = {
        "name": name,
        "host": host,
        "port": port,
        "secret": secret,
        "model_path": model_folder(SMALL_MODEL),
        "served_names": ("small", SMALL_MODEL),
        "weights_id": "first",
        "tool_call_parser": "hermes",
        "device": "cpu",
        "cores": (cores[core % len(cores)],),
        "dtype": "bfloat16",
        "max_model_len": DEVICE_BLOCKS * BLOCK,
        "device_cache_bytes": (DEVICE_BLOCKS + 1) * BLOCK_BYTES,  # vLLM keeps one for itself
        "context_cache": cache,
    }
    return PodConfig(**settings | changes)


@dataclass(frozen=True)
class Pair:
    pods: list[Pod]  # each with config, url, secret, client (a PodClient) and http
    secret: str
    redis: RedisServer
    redis_url: str


@contextlib.contextmanager
def running_pair(folder):
    secret = secrets.token_urlsafe(24)
    with RedisServer() as redis:
        configs = [
            pod_config(f"pod-{n}", secret, redis.url, core=n, host_blocks=blocks)
            for n, blocks in enumerate(HOST_BLOCKS)
        ]
        with running(configs, folder) as pods:
            yield Pair(pods, secret, redis, redis.url)
