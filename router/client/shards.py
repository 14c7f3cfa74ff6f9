"""Calls to the result cache's Redis. Each says whether it worked, and can be repeated."""

import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.crc import REDIS_CLUSTER_HASH_SLOTS as SLOTS
from redis.retry import Retry

from router.results.config import GENERATION_KEY, GENERATION_LEASE_SECONDS, GENERATION_MEMBER

_TIMEOUT_SECONDS = 0.5

# A lower generation renews nothing, so one that a restored database has forgotten lapses.
_ANNOUNCE = """
if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[1]) or 0) <= tonumber(ARGV[2]) then
  redis.call('ZADD', KEYS[1], ARGV[2], ARGV[1])
  redis.call('EXPIRE', KEYS[1], ARGV[3])
end
"""


def announce_generation(urls: Sequence[str], generation: int) -> bool:
    """True if Redis now holds this generation or a later one."""
    arguments = GENERATION_KEY, GENERATION_MEMBER, str(generation), str(GENERATION_LEASE_SECONDS)
    for url in urls:  # in a cluster, all but the key's own shard refuse
        with suppress(redis.RedisError), _connect(url) as shard:
            shard.eval(_ANNOUNCE, 1, *arguments)
            return True
    return False


def form_cluster(urls: Sequence[str], reach: Callable[[str], str] = str) -> bool:
    """Takes the next steps towards one cluster of equal shards. True once it is whole.

    `reach` says where this process calls a shard, if not at its own URL.
    """
    with suppress(redis.RedisError, OSError), ExitStack() as connections:
        clients = {url: connections.enter_context(_connect(reach(url))) for url in sorted(urls)}
        if len(clients) < 2:  # a single Redis is no cluster
            return any(client.ping() for client in clients.values())
        return _form([_Node(url, client) for url, client in clients.items()])
    return False


class _Node:
    """A shard, and what it believes of the cluster."""

    def __init__(self, url: str, client: redis.Redis) -> None:
        self._client = client
        # Read as text: redis-py keys nodes by address, which a node shares with its former self.
        lines = [line.split() for line in self.run("NODES").splitlines()]
        own = next(line for line in lines if "myself" in line[2])
        announced, _, ports = own[1].split(",")[0].rpartition(":")
        self.id, self.slots = own[0], own[8:]
        host = announced or socket.gethostbyname(urlsplit(url).hostname or "")
        self.address = host, *ports.split("@")
        self.known = {line[0] for line in lines if "handshake" not in line[2]}

    def run(self, *words: object) -> str:
        return str(self._client.execute_command("CLUSTER", *words))  # type: ignore[no-untyped-call]

    def is_ok(self) -> bool:
        return {"cluster_state:ok", f"cluster_slots_ok:{SLOTS}"} <= set(self.run("INFO").split())

    def start_afresh(self) -> None:
        self._client.flushall(asynchronous=True)
        self.run("RESET", "HARD")


def _form(nodes: Sequence[_Node]) -> bool:
    shares = {
        node: (SLOTS * place // len(nodes), SLOTS * (place + 1) // len(nodes) - 1)
        for place, node in enumerate(nodes)
    }
    # The number of shards has changed. Emptying a cache is safer than moving its slots.
    if misfits := [
        n for n, (first, last) in shares.items() if n.slots not in ([], [f"{first}-{last}"])
    ]:
        for node in misfits:
            node.start_afresh()
        return False
    ids = {node.id for node in nodes}
    # This comes first, or a node's former self would win its slots back through the others.
    for node in nodes:
        for gone in node.known - ids:
            with suppress(redis.ResponseError):  # another node's gossip has done it
                node.run("FORGET", gone)
    for node, share in shares.items():
        if not node.slots:
            node.run("ADDSLOTSRANGE", *share)
    for node in nodes:
        for other in nodes:
            if other.id not in node.known:
                node.run("MEET", *other.address)
    return all(node.known == ids and node.is_ok() for node in nodes)


def _connect(url: str) -> redis.Redis:
    return redis.Redis.from_url(
        url,
        socket_timeout=_TIMEOUT_SECONDS,
        socket_connect_timeout=_TIMEOUT_SECONDS,
        retry=Retry(NoBackoff(), 0),
        protocol=2,
        decode_responses=True,
    )
