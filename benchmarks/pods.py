"""Real pods started by hand, without the console, for benchmarks and tests."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
import msgspec
import redis

import inference
from deployments.weights.hub import describe_hub_model, download
from inference.client import PodClient, remove_leftovers
from inference.config.pod import PodConfig
from inference.index import Tier, block_hashes, block_id, blocks_key

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
START_SECONDS = 600

TIER_NAMES = ("device", "host", "peer", "computed")


def model_folder(model: str) -> str:
    if Path(model).is_dir():
        return model
    return str(download(describe_hub_model(model, None), lambda *_: None))


def own_address() -> tuple[str, int, int]:
    """A loopback address that is very likely nobody else's, and two ports free on it."""
    host = "127." + ".".join(str(random.SystemRandom().randint(1, 254)) for _ in range(3))
    with socket.create_server((host, 0)) as first, socket.create_server((host, 0)) as second:
        return host, first.getsockname()[1], second.getsockname()[1]


def random_prompt(tokens: int) -> list[int]:
    """Token ids, so that the length is exact, and new each time, so that no cache has them."""
    return random.SystemRandom().choices(range(100, 20_000), k=tokens)


@dataclass(frozen=True)
class Answer:
    first_token_seconds: float
    logprobs: list[dict[str, float]]  # the likeliest tokens at each place
    tokens_from: dict[str, int]  # the tiers that served the prompt, by the engine's counters


class Pod:
    def __init__(self, config: PodConfig, folder: Path, environment: Mapping[str, str]) -> None:
        self.config = config
        self.url = config.url
        self.secret = config.secret
        self.client = PodClient(config.url, config.secret)
        self.http = httpx2.Client(
            base_url=config.url,
            headers={"Authorization": f"Bearer {config.secret}"},
            timeout=300,
            trust_env=False,
        )
        self.config_path = folder / f"{config.name}.json"
        self.config_path.write_bytes(msgspec.json.encode(config))
        self.log_path = folder / f"{config.name}.log"
        # As the console does it: the engine sees `inference` and no other part of Keepwarm.
        path = folder / f"{config.name}-path"
        path.mkdir()
        (path / "inference").symlink_to(Path(inference.__file__).parent)
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [
                    os.environ["KEEPWARM_ENGINE_PYTHON"],
                    "-m",
                    "inference.launcher",
                    self.config_path,
                ],
                cwd=folder,
                env={**os.environ, "PYTHONPATH": str(path), **environment},
                stdout=log,
                stderr=log,
                process_group=0,
            )

    def wait_until_healthy(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self.client.healthy():
            if self.process.poll() is not None or time.monotonic() > deadline:
                log = self.log_path.read_text()[-8000:]
                raise RuntimeError(f"{self.config.name} did not start:\n{log}")
            time.sleep(0.25)

    def ask(self, prompt: Sequence[int], salt: str = "tenant", answer_tokens: int = 4) -> Answer:
        """Sends a prompt. The counters mean something only while nobody else uses the pod."""
        body = {
            "model": self.config.served_names[0],
            "prompt": prompt,
            "cache_salt": salt,
            "max_tokens": answer_tokens,
            "ignore_eos": True,
            "temperature": 0,
            "logprobs": 5,
            "return_tokens_as_token_ids": True,
            "stream": True,
        }
        before = self.client.counters()
        chunks: list[tuple[float, Any]] = []
        started = time.perf_counter()
        with self.http.stream("POST", "/v1/completions", json=body) as reply:
            for line in reply.raise_for_status().iter_lines():
                if line.startswith("data: {"):
                    chunks.append((time.perf_counter(), msgspec.json.decode(line[6:])))
        after = self.client.counters()
        tokens = {tier: getattr(after, tier) - getattr(before, tier) for tier in TIER_NAMES}
        return Answer(
            first_token_seconds=chunks[0][0] - started,
            logprobs=[
                top for _, c in chunks for top in c["choices"][0]["logprobs"]["top_logprobs"]
            ],
            tokens_from={tier: count for tier, count in tokens.items() if count},
        )

    def announces(self, prompt: Sequence[int], tier: Tier, salt: str = "tenant") -> list[bool]:
        """Whether the index has each whole block of the prompt under this pod and tier."""
        assert self.config.context_cache
        info = self.client.info()
        ids = [block_id(block) for block in block_hashes(prompt, info.block_size, salt)]
        if not ids:
            return []
        with redis.Redis.from_url(self.config.context_cache.redis_url) as index:
            return [
                bool(held) for held in index.smismember(blocks_key(info.incarnation, tier), ids)
            ]

    def wait_until_shared(self, prompt: Sequence[int], salt: str = "tenant") -> None:
        """Blocks reach the host cache, and then the index, a moment after the answer."""
        deadline = time.monotonic() + 30
        while not all(self.announces(prompt, "host", salt)):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{self.config.name} did not announce the prompt.")
            time.sleep(0.05)

    def stop(self) -> None:
        self.http.close()
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGTERM)
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                os.killpg(self.process.pid, signal.SIGKILL)
                self.process.wait()
                remove_leftovers(self.config)
                raise


@contextlib.contextmanager
def running(configs: Sequence[PodConfig], folder: Path) -> Iterator[list[Pod]]:
    with contextlib.ExitStack() as stack:
        pods = []
        for number, config in enumerate(configs):
            # Pods must agree on block hashes whatever seed they inherit.
            pods.append(Pod(config, folder, {"PYTHONHASHSEED": str(number + 1)}))
            stack.callback(pods[-1].stop)
        for pod in pods:
            pod.wait_until_healthy()
        yield pods
