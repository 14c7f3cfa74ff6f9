"""A Redis as a program of this machine."""

from collections.abc import Mapping
from pathlib import Path

from deployments.disk import write_private
from deployments.home import Home
from deployments.runtimes import redis_config
from deployments.runtimes.cluster_bus import bus_credentials, bus_settings
from deployments.runtimes.local.program import Launch, Program
from deployments.runtimes.local.sealed import INPUT_PATH, seal


def redis_launch(
    program: Program,
    server: Path,
    address: str,
    port: int,
    password: str,
    memory: int,
    more: Mapping[str, object] | None = None,
) -> Launch:
    settings, sealed = dict(more or {}), None
    if "cluster-enabled" in settings:
        settings |= bus_settings(port, INPUT_PATH)
        sealed = seal(Home.holding(program.folder), bus_credentials(password))
    file = program.folder / "redis.conf"
    write_private(file, redis_config.file_of(address, port, password, memory, settings))
    return Launch([str(server), str(file)], sealed_input=sealed)


def shard_settings(address: str, shards: int) -> dict[str, object]:
    # On loopback the others would otherwise know it as 127.0.0.1.
    own = dict.fromkeys(("cluster-announce-ip", "bind-source-addr"), address)
    return redis_config.shard_settings(shards, own)
