"""How a Redis is run: in memory only, since all that it holds can be made again."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from deployments.disk import write_private
from deployments.home import Home
from deployments.runtimes.cluster_bus import bus_credentials, bus_settings
from deployments.runtimes.local.program import Launch, Program
from deployments.runtimes.local.sealed import INPUT_PATH, seal

_DAY_MS = 86_400_000


def redis_launch(
    program: Program,
    server: Path,
    address: str,
    port: int,
    password: str,
    memory: int,
    more: Mapping[str, object] | None = None,
) -> Launch:
    settings = {
        "bind": address,
        "port": port,
        # Only the password's digest goes into the file.
        "user": f"default on #{hashlib.sha256(password.encode()).hexdigest()} ~* &* +@all",
        "maxmemory": memory,
        "maxmemory-policy": "noeviction",
        "save": '""',
        **(more or {}),
    }
    sealed = None
    if "cluster-enabled" in settings:
        settings |= bus_settings(port, INPUT_PATH)
        sealed = seal(Home.holding(program.folder), bus_credentials(password))
    file = program.folder / "redis.conf"
    write_private(file, "".join(f"{name} {value}\n" for name, value in settings.items()).encode())
    return Launch([str(server), str(file)], sealed_input=sealed)


def shard_settings(address: str, shards: int) -> dict[str, object]:
    """A shard notes its cluster in its folder, and so rejoins it unaided after a restart."""
    cluster = {
        "cluster-enabled": "yes",
        # On loopback the others would otherwise know it as 127.0.0.1.
        "cluster-announce-ip": address,
        "bind-source-addr": address,
        "cluster-require-full-coverage": "no",
        "cluster-allow-reads-when-down": "yes",
        # There is no replica to fail over to, and a shard that knew itself to be in the minority
        # would refuse writes.
        "cluster-node-timeout": _DAY_MS,
    }
    return {"maxmemory-policy": "volatile-lfu", **(cluster if shards > 1 else {})}
