"""A real router process for a test, and the calls that clients make to it."""

import secrets
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import msgspec
from prometheus_client.parser import text_string_to_metric_families

from inference.client import PodClient
from router.client import RouterClient, RouterUnreachable
from router.config import PodAddress, ReplicaConfig, Snapshot, TenantKey, key_digest
from tests.support.waiting import free_port, listens, wait_for

CHECKOUT = Path(__file__).parents[2]
KEYS = {"acme": "kw-key-of-acme", "zenith": "kw-key-of-zenith"}
CHAT = "/v1/chat/completions"

# On a busy machine a router may stand still, and no console is here to confirm it afterwards.
# Nor should one slow answer make it pass over Redis, its disk or its embedder.
PATIENCE = """
from router import mirror
from router.results import standing
from router.results.near import embedder
from router.results.tiers import disk, shard
standing.AWAY_SECONDS = 600
shard.LONGEST_REDIS_TIMEOUT_MS = 5000
mirror.TIMEOUT_SECONDS = disk.LOOKUP_SECONDS = 5
embedder.TIMEOUT_SECONDS = 30
"""
# A stand-in's timings are mostly noise, from which a router would conclude that one pod is slow.
FIXED_RATES = """
from router.load import Load
Load._learn = lambda *_: None
"""
MAIN = "from router.__main__ import main; main()"


class Router:
    """`pods` are PodConfigs of one service. `settings` are fields of its first snapshot."""

    def __init__(
        self,
        folder,
        pods,
        *,
        port=None,
        drain_seconds=25,
        results_folder=None,
        patient=False,
        learns=True,
        **settings,
    ):
        changes = PATIENCE * patient + FIXED_RATES * (not learns)
        self._program = ("-c", changes + MAIN) if changes else ("-m", "router")
        cache = pods[0].context_cache
        self._file = folder / f"router-{secrets.token_hex(4)}.json"
        self.config = ReplicaConfig(
            name=self._file.stem,
            host="127.0.0.1",
            port=port or free_port(),
            admin_host="127.0.0.1",
            admin_port=free_port(),
            secret=pods[0].secret,
            snapshot_path=str(self._file.with_suffix(".snapshot")),
            results_folder=str(results_folder or self._file.with_suffix(".results")),
            sockets_folder=str(folder),
            drain_seconds=drain_seconds,
        )
        self.snapshot = Snapshot(
            version=0,
            service=pods[0].served_names[0],
            model_names=pods[0].served_names,
            pods=addresses(pods),
            keys=tuple(TenantKey(digest=key_digest(key), tenant=t) for t, key in KEYS.items()),
            allowed_sources=("127.0.0.0/8",),
            redis_url=cache.redis_url if cache else None,
        )
        self.write(**settings)
        self._file.write_bytes(msgspec.json.encode(self.config))
        self.url = f"http://127.0.0.1:{self.config.port}"
        self.admin_url = f"http://127.0.0.1:{self.config.admin_port}"
        self.admin = RouterClient(self.admin_url, self.config.secret)
        self.http = httpx2.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)

    def launch(self):
        self.process = subprocess.Popen([sys.executable, *self._program, self._file], cwd=CHECKOUT)
        return self

    def wait(self):
        wait_for(self._ready, seconds=60)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.launch()
        try:
            return self.wait()
        except TimeoutError:
            self.kill()
            raise

    def __exit__(self, *exception):
        self.kill()

    def push(self, **settings):
        self.write(**settings)
        return self.admin.push(self.snapshot)

    def drain(self, pods, *names):
        """Lists `pods`, with those named as draining."""
        return self.push(pods=addresses(pods, draining=names))

    def pod(self, name):
        return next(pod for pod in self.admin.state().pods if pod.name == name)

    def wait_for_blocks_of(self, name):
        """Until it knows of as many as that stand-in has in each tier."""
        url = next(pod.url for pod in self.snapshot.pods if pod.name == name)
        client = PodClient(url, self.config.secret)
        counters, size = client.counters(), client.info().block_size
        held = counters.device_tier.held // size, counters.host_tier.held // size
        wait_for(lambda: ((pod := self.pod(name)).device_blocks, pod.host_blocks) == held)

    def problems(self):
        return " ".join(self.admin.state().problems)

    def held(self):
        return self.admin.state().held_requests

    def idle(self):
        return not any(pod.in_flight or pod.queued_tokens for pod in self.admin.state().pods)

    def post(self, path, body, tenant="acme", headers=None):
        return self.http.post(path, json=body, headers=bearer(tenant) | (headers or {}))

    def stream(self, path, body, tenant="acme"):
        return self.http.stream("POST", path, json=body | {"stream": True}, headers=bearer(tenant))

    def connect(self, path, body, tenant="acme"):
        """A socket on which the request has been sent, for a client that leaves by closing it."""
        content = msgspec.json.encode(body)
        head = f"POST {path} HTTP/1.1\r\nhost: router\r\nx-api-key: {KEYS[tenant]}\r\n"
        caller = socket.create_connection(("127.0.0.1", self.config.port), timeout=60)
        caller.sendall(f"{head}content-length: {len(content)}\r\n\r\n".encode() + content)
        return caller

    def chat(self, text, tenant="acme", **fields):
        return self.post(CHAT, request(CHAT, text, **fields), tenant).raise_for_status()

    def write(self, **settings):
        """The file alone, as for a replica that is away."""
        version = self.snapshot.version + 1
        self.snapshot = msgspec.structs.replace(self.snapshot, version=version, **settings)
        Path(self.config.snapshot_path).write_bytes(msgspec.json.encode(self.snapshot))

    def _ready(self):
        try:
            state = self.admin.state()
        except RouterUnreachable:
            return False
        return all(pod.healthy for pod in state.pods) and listens("127.0.0.1", self.config.port)


def addresses(pods, draining=()):
    """A pod's `answers` is its weights_id, so give ResultCacheSettings the same."""
    configs = (getattr(pod, "config", pod) for pod in pods)
    return tuple(
        PodAddress(name=c.name, url=c.url, draining=c.name in draining, answers=c.weights_id)
        for c in configs
    )


def bearer(tenant="acme"):
    return {"Authorization": f"Bearer {KEYS[tenant]}"}


def request(path, text, max_tokens=2, **fields):
    """The smallest body that asks a route to answer `text`."""
    if path == "/v1/responses":
        return {"input": text, "max_output_tokens": max_tokens} | fields
    if path == "/v1/completions":
        return {"prompt": text, "max_tokens": max_tokens} | fields
    return {"messages": [{"role": "user", "content": text}], "max_tokens": max_tokens} | fields


def fresh_text(characters):
    """Text that no cache has seen. It takes nearly a token for each character."""
    return secrets.token_hex(characters // 2)


def answered_by(reply):
    return reply.headers["X-Keepwarm-Pod"]


def expected_tokens(reply):
    return int(reply.headers["X-Keepwarm-Expected-Cached-Tokens"])


def cached_tokens(reply):
    """The engine's own count, from the reply of any route."""
    usage = reply.json()["usage"]
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    return details["cached_tokens"] if details else usage.get("cache_read_input_tokens", 0)


def prompt_tokens(reply):
    usage = reply.json()["usage"]
    parts = "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
    return usage.get("prompt_tokens") or sum(usage.get(part) or 0 for part in parts)


def running_requests(pod):
    """The engine's own count. `pod` is a PodConfig."""
    headers = {"Authorization": f"Bearer {pod.secret}"}
    options = {"headers": headers, "timeout": 60, "trust_env": False, "verify": False}
    text = httpx2.get(f"{pod.url}/metrics", **options).text
    names = ("vllm:num_requests_running", "vllm:num_requests_waiting")
    families = text_string_to_metric_families(text)
    counts = [s.value for family in families for s in family.samples if s.name in names]
    assert counts
    return sum(counts)
