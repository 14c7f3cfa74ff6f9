"""Starting and steering stand-in pods from a test."""

import os
import subprocess
from pathlib import Path

import httpx2
import msgspec

from inference.client import PodClient
from inference.config.pod import ContextCacheConfig, PodConfig
from tests.standin.engine import Settings
from tests.standin.model import BLOCK, kv_bytes_per_token
from tests.support.waiting import free_port, wait_for

PYTHON = Path(__file__).with_name("python")
SECRET = "a-secret-for-tests"
MODEL_NAMES = ("support-bot", "tests/tiny")


class StandinPod:
    def __init__(self, name, model, redis_url, *, device_blocks=64, host_blocks=256, **changes):
        block_bytes = BLOCK * kv_bytes_per_token()
        cache = redis_url and ContextCacheConfig(
            capacity_bytes=host_blocks * block_bytes,
            eviction="lru",
            redis_url=redis_url,
            peer_port=free_port(),
        )
        config = PodConfig(
            name=name,
            host="127.0.0.1",
            port=free_port(),
            secret=SECRET,
            model_path=str(model),
            served_names=MODEL_NAMES,
            weights_id="first",
            device="cpu",
            dtype="bfloat16",
            max_model_len=8192,
            device_cache_bytes=device_blocks * block_bytes,
            context_cache=cache,
        )
        self.config = msgspec.structs.replace(config, **changes)
        self.name, self.url = name, self.config.url
        self.client = PodClient(self.url, SECRET)
        self.http = httpx2.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {SECRET}"},
            timeout=30,
            trust_env=False,
            verify=False,
        )

    def launch(self):
        path = Path(self.config.model_path).parent / f"{self.name}-{self.config.port}.json"
        path.write_bytes(msgspec.json.encode(self.config))
        # So that a busy machine does not turn a pull into a miss.
        environment = os.environ | {"STANDIN_LOOKUP_SECONDS": "3"}
        self.process = subprocess.Popen([PYTHON, "-m", "inference.launcher", path], env=environment)
        return self

    def wait(self):
        wait_for(self.client.healthy, seconds=60)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def set(self, **settings):
        self.http.patch("/standin/settings", json=settings).raise_for_status()

    def reset(self):
        self.set(**msgspec.structs.asdict(Settings()))

    def requests(self):
        """What it was asked to generate: path, query, headers, body (as text) and outcome."""
        return self.http.get("/standin/requests").raise_for_status().json()
