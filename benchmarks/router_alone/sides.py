"""Starts the back end and the three routers, each router alone on the same core."""

import contextlib
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx2
import msgspec
import psutil

from benchmarks.router_alone.opponent import HOST, NO_TELEMETRY, VllmRouter, free_port
from benchmarks.router_alone.workload import BLOCK_TOKENS, MODEL, Chat
from inference.index import TIERS, PodRecord, block_hashes, block_id
from inference.publisher import Publisher
from router.access import cache_salt
from router.client import RouterClient
from router.config import PodAddress, ReplicaConfig, Snapshot, TenantKey, key_digest

CHAT_PATH = "/v1/chat/completions"


@dataclass(frozen=True)
class Side:
    name: str
    url: str
    process: psutil.Process
    routes_by_cache: Callable[[Chat], bool] | None  # None for the bare back end


@dataclass(frozen=True)
class Keepwarm:
    process: psutil.Process
    port: int
    admin: RouterClient


class Stage(contextlib.ExitStack):
    def __init__(self, folder: Path, model: Path, chats: list[Chat], pods: int = 2) -> None:
        super().__init__()
        self.key = secrets.token_hex(16)
        self.http = httpx2.Client(
            headers={"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"},
            trust_env=False,
        )
        self._folder, self._model, self._chats = folder, model, chats
        self._secret = secrets.token_hex(16)
        self._ports: set[int] = set()
        self.pod_ports = [self._port() for _ in range(pods)]
        self._event_ports = {port: (self._port(), self._port()) for port in self.pod_ports}
        self.pod_urls = [f"http://{HOST}:{port}" for port in self.pod_ports]
        # This process, and so wrk, Redis and the back end, keep off the routers' core.
        self._core, *others = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, others or [self._core])

    def backend(self, event_seconds: float = 0.01, stream_events: int = 100) -> Side:
        module = "benchmarks.router_alone.backend"
        pods = (f"{pod},{events},{replay}" for pod, (events, replay) in self._event_ports.items())
        arguments = self._model, event_seconds, stream_events, *pods
        process = self._start(sys.executable, "-m", module, *arguments)
        return self._ready(Side("no router", self.pod_urls[0], process, None))

    def redis(self) -> str:
        program, port = os.environ.get("KEEPWARM_REDIS_SERVER", "redis-server"), self._port()
        self._start(
            program, "--bind", HOST, "--port", port, "--requirepass", self._secret, "--save", ""
        )
        time.sleep(0.5)  # or the publishers would warn that Redis is not up yet
        return f"redis://:{self._secret}@{HOST}:{port}/0"

    def blocks(self, chat: Chat) -> list[bytes]:
        """The ids that Keepwarm's pods would give the chat's shared prefix."""
        salt = cache_salt(self._secret, "tenant", None)
        return [*map(block_id, block_hashes(chat.shared_tokens, BLOCK_TOKENS, salt))]

    def router(self, redis_url: str, module: str = "router") -> Keepwarm:
        snapshot = Snapshot(
            version=1,
            service=MODEL,
            model_names=(MODEL,),
            pods=tuple(PodAddress(name=f"pod-{n}", url=url) for n, url in enumerate(self.pod_urls)),
            keys=(TenantKey(digest=key_digest(self.key), tenant="tenant"),),
            allowed_sources=("127.0.0.0/8",),
            redis_url=redis_url,
        )
        config = ReplicaConfig(
            name="router",
            host=HOST,
            port=self._port(),
            admin_host=HOST,
            admin_port=self._port(),
            secret=self._secret,
            snapshot_path=str(self._write("snapshot", msgspec.json.encode(snapshot))),
        )
        path = self._write("replica", msgspec.json.encode(config))
        process = self._start("taskset", "-c", self._core, sys.executable, "-m", module, path)
        admin = RouterClient(f"http://{HOST}:{config.admin_port}", self._secret)
        return Keepwarm(process, config.port, admin)

    def keepwarm(self) -> Side:
        redis_url = self.redis()
        for pod_port in self.pod_ports:
            publisher = Publisher(redis_url, PodRecord("pod", str(pod_port), MODEL, HOST, 0, 0))
            self.callback(publisher.close)
            for chat in self._chats:
                for tier in TIERS:
                    publisher.add(tier, self.blocks(chat))
        router = self.router(redis_url)
        url = f"http://{HOST}:{router.port}"

        def routes_by_cache(chat: Chat) -> bool:
            headers = self.http.post(url + CHAT_PATH, content=chat.body).headers
            return headers["X-Keepwarm-Expected-Cached-Tokens"] == str(len(chat.shared_tokens))

        return self._ready(Side("Keepwarm", url, router.process, routes_by_cache))

    def opponent(self, environment: Path, policy: str) -> Side:
        router = VllmRouter(environment, policy, self.pod_urls)
        if policy == "kv_aware":
            batch = self._write("events", self._stored_events())
            script = Path(__file__).with_name("kv_events.py")
            for pod, ports in self._event_ports.items():
                self._start(environment / "bin/python", script, pod, *ports, batch)

        def routes_by_cache(chat: Chat) -> bool:
            before = router.hits(self.http)
            self.http.post(router.url + CHAT_PATH, content=chat.body)
            return router.hits(self.http) > before

        process = self._start("taskset", "-c", self._core, *router.command)
        return self._ready(Side(policy, router.url, process, routes_by_cache))

    def _stored_events(self) -> bytes:
        events = [
            {
                "type": "BlockStored",
                "block_hashes": list(block_hashes(chat.shared_tokens, BLOCK_TOKENS, None)),
                "parent_block_hash": None,
                "token_ids": chat.shared_tokens,
                "block_size": BLOCK_TOKENS,
                "lora_id": None,
                "medium": "GPU",
                "lora_name": None,
                "group_idx": 0,
                "kv_cache_spec_kind": "full_attention",
            }
            for chat in self._chats
        ]
        return msgspec.msgpack.encode([time.time(), events, 0])

    def _ready(self, side: Side) -> Side:
        """A router that routes blind would be measured doing less than its job."""
        check = side.routes_by_cache or (lambda _: True)
        for _ in range(120):
            time.sleep(0.25)
            with contextlib.suppress(httpx2.TransportError):
                reply = self.http.post(side.url + CHAT_PATH, content=self._chats[0].body)
                if reply.is_success and all(map(check, self._chats)):
                    return side
        log = (self._folder / "log").read_text()[-4000:]
        raise SystemExit(f"{side.name} does not answer, or does not route by cache.\n{log}")

    def _start(self, *command: object) -> psutil.Process:
        with (self._folder / "log").open("ab") as log:
            process = subprocess.Popen(
                list(map(str, command)), env=os.environ | NO_TELEMETRY, stdout=log, stderr=log
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return psutil.Process(process.pid)

    def _port(self) -> int:
        """A port that is free may already have been handed out, and not be bound yet."""
        while (port := free_port()) in self._ports:
            pass
        self._ports.add(port)
        return port

    def _write(self, name: str, content: bytes) -> Path:
        (self._folder / name).write_bytes(content)
        return self._folder / name
