"""How a Redis is run: in memory only, since all that it holds can be made again."""

import hashlib
from collections.abc import Mapping

_DAY_MS = 86_400_000


def file_of(
    address: str, port: int, password: str, memory: int, more: Mapping[str, object] | None = None
) -> bytes:
    settings = {
        "bind": address,
        "port": port,
        # Only the password's digest goes into the file.
        "user": f"default on #{hashlib.sha256(password.encode()).hexdigest()} ~* &* +@all",
        "maxmemory": memory,
        "maxmemory-policy": "noeviction",
        "save": '""',
        "hz": 3,  # its rounds of upkeep are nearly all that an idle one does
        **(more or {}),
    }
    return "".join(f"{name} {value}\n" for name, value in settings.items()).encode()


def shard_settings(shards: int, in_cluster: Mapping[str, object]) -> dict[str, object]:
    """A shard notes its cluster in its folder, and so rejoins it unaided after a restart."""
    cluster = {
        "cluster-enabled": "yes",
        "cluster-require-full-coverage": "no",
        "cluster-allow-reads-when-down": "yes",
        # There is no replica to fail over to, and a shard that knew itself to be in the minority
        # would refuse writes.
        "cluster-node-timeout": _DAY_MS,
        **in_cluster,
    }
    return {"maxmemory-policy": "volatile-lfu", "hz": 10, **(cluster if shards > 1 else {})}
