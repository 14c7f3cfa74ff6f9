"""How a Redis is run: in memory only, since all that it holds can be made again."""

from pathlib import Path

from deployments.disk import write_private
from deployments.runtimes.local.program import Launch, Program


def redis_launch(
    program: Program, server: Path, address: str, port: int, password: str, memory: int
) -> Launch:
    settings = {
        "bind": address,
        "port": port,
        "requirepass": password,
        "maxmemory": memory,
        "maxmemory-policy": "noeviction",
        "save": '""',
    }
    file = program.folder / "redis.conf"
    write_private(file, "".join(f"{name} {value}\n" for name, value in settings.items()).encode())
    return Launch([str(server), str(file)])
