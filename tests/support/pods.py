"""The pair of real pods that the engine tests share, and a peer with faults."""

import contextlib
import os
import secrets
import socket
import threading
import time
from dataclasses import dataclass

from benchmarks.pods import SMALL_MODEL, Pod, model_folder, own_address, running
from inference.config.command import BLOCK_TOKENS
from inference.config.pod import ContextCacheConfig, PodConfig
from inference.peers.pool import HostPool
from inference.peers.server import PeerServer
from tests.support.redis_server import RedisServer

BLOCK = BLOCK_TOKENS["cpu"]
BLOCK_BYTES = BLOCK * 30 * 2 * 3 * 64 * 2  # layers, key and value, heads, head size, bfloat16

# The device cache holds one prompt of the greatest length, so that one prompt can empty it. The
# second pod's host cache holds a prompt of 2,000 tokens, but not one of the greatest length.
DEVICE_BLOCKS = 66
HOST_BLOCKS = (320, 62)


def pod_config(name, secret, redis_url, *, core=0, host_blocks=8, eviction="lru", **changes):
    """Without a `redis_url`, the context cache is off."""
    host, port, peer_port = own_address()
    cores = sorted(os.sched_getaffinity(0))
    cache = redis_url and ContextCacheConfig(
        capacity_bytes=host_blocks * BLOCK_BYTES,
        eviction=eviction,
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


class EvictingPool(HostPool):
    """Reuses one block's slot just after a sender has taken its view and checksum.

    A relay cannot time that: small blocks may all be in the socket's buffer when it sees the first.
    """

    def __init__(self, memory, block_bytes, victim, struck):
        super().__init__(memory, block_bytes)
        self._victim, self._struck = victim, struck

    def seal_next(self):
        return False

    def read(self, key):
        found = super().read(key)
        if found and key == self._victim:
            self.release(key)
            found[0][:] = bytes(self.block_bytes)
            self._struck.set()
        return found


class Peer:
    """A real peer server over random blocks, behind a relay that can spoil what it sends.

    `fault` is "evicts_while_sending", or one of the methods below, which strikes once `after` bytes
    have been relayed.
    """

    def __init__(self, credentials, keys, block_bytes, fault=None, after=1000):
        self.keys = keys
        self.blocks = [os.urandom(block_bytes) for _ in keys]
        self.struck = threading.Event()
        memory = memoryview(bytearray().join(self.blocks))
        if fault == "evicts_while_sending":
            self.pool, fault = EvictingPool(memory, block_bytes, keys[1], self.struck), None
        else:
            self.pool = HostPool(memory, block_bytes)
        for slot, key in enumerate(keys):
            self.pool.hold(key, slot)
        host, port, server_port = own_address()
        self.address = (host, port)
        self.heard = bytearray()
        self._fault, self._after = fault and getattr(self, fault), after
        self._closed = threading.Event()
        self._server_address = (host, server_port)
        self._server = PeerServer(self._server_address, credentials, self.pool)
        self._listener = socket.create_server(self.address)
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._closed.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._server.close()

    def closes_early(self, puller, data):
        puller.shutdown(socket.SHUT_RDWR)

    def stalls(self, puller, data):
        self._closed.wait()

    def trickles(self, puller, data):
        while not self._closed.is_set():
            puller.sendall(b"x")
            time.sleep(0.1)

    def sends_a_wrong_byte(self, puller, data):
        puller.sendall(bytes([data[0] ^ 1]) + data[1:])

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                puller, _ = self._listener.accept()
                server = socket.create_connection(self._server_address)
                for relay in (self._relay_request, self._relay_reply):
                    threading.Thread(target=relay, args=(puller, server), daemon=True).start()

    def _relay_request(self, puller, server):
        with contextlib.suppress(OSError):
            while data := puller.recv(2**16):
                self.heard += data
                server.sendall(data)

    def _relay_reply(self, puller, server):
        relayed = 0
        with puller, server, contextlib.suppress(OSError):
            with contextlib.suppress(ConnectionResetError):
                while data := server.recv(2**16):
                    if self._fault and relayed >= self._after and not self.struck.is_set():
                        self.struck.set()
                        self._fault(puller, data)
                    else:
                        puller.sendall(data)
                    relayed += len(data)
            puller.shutdown(socket.SHUT_RDWR)
