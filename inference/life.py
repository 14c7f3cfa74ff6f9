"""One life of a pod: what its processes share, and what it could leave on the machine."""

import contextlib
import hashlib
import os
import secrets
import shutil
import tempfile
from pathlib import Path
from typing import Self

import msgspec
import psutil

from inference.config.pod import PodConfig

LIFE_VARIABLE = "KEEPWARM_POD_LIFE"

# Not TMPDIR: the engine's sockets go here, and a socket's path may have only 107 bytes.
_TEMPORARY = Path("/tmp")
_SHARED_MEMORY = Path("/dev/shm")


class Life(msgspec.Struct, frozen=True):
    config: PodConfig
    incarnation: str
    folder: str  # private

    @classmethod
    def begin(cls, config: PodConfig) -> Self:
        folder = tempfile.mkdtemp(prefix=f"{_label(config)}-", dir=_TEMPORARY)
        life = cls(config, secrets.token_hex(8), folder)
        # It holds the service's secret, so it stays in memory, with no name, while this process
        # lives. Portable builds of Python lack os.memfd_create.
        memory = os.open(_SHARED_MEMORY, os.O_TMPFILE | os.O_RDWR, 0o600)
        os.write(memory, msgspec.json.encode(life))
        life.path.symlink_to(f"/proc/{os.getpid()}/fd/{memory}")
        return life

    @classmethod
    def current(cls) -> Self:
        """For the processes that the launcher started."""
        return msgspec.json.decode(Path(os.environ[LIFE_VARIABLE]).read_bytes(), type=cls)

    @property
    def path(self) -> Path:
        return Path(self.folder, "life.json")

    @property
    def host_blocks_path(self) -> Path:
        """Where the engine core tells the API process how many blocks the host cache holds."""
        return Path(self.folder, "host-blocks")

    @property
    def tally_path(self) -> Path:
        return Path(self.folder, "tally")

    @property
    def pool_name(self) -> str:
        """Part of the name of the host cache's file, by which `remove_leftovers` knows it."""
        return f"{_label(self.config)}-{self.incarnation}"


def remove_leftovers(config: PodConfig) -> None:
    """Removes what a pod left because all its processes were killed at once. It must be dead."""
    for folder in _TEMPORARY.glob(f"{_label(config)}-*"):
        shutil.rmtree(folder, ignore_errors=True)
    for pool in _SHARED_MEMORY.glob(f"*{_label(config)}-*"):
        with contextlib.suppress(OSError):  # gone meanwhile, or another user's
            pool.unlink()


def unlink_shared_memory(processes: list[psutil.Process]) -> None:
    """Takes the names off what these processes have mapped, so that it goes when they go."""
    # By inode, because a semaphore is mapped under another name than the one it keeps.
    mapped = set()
    for process in processes:
        with contextlib.suppress(OSError):
            for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines():
                if f" {_SHARED_MEMORY}/" in line:
                    mapped.add(int(line.split()[4]))
    for entry in os.scandir(_SHARED_MEMORY):
        if entry.inode() in mapped:
            Path(entry.path).unlink(missing_ok=True)


def end_descendants(config: PodConfig) -> None:
    """Kills every process below this one, and removes what the pod has on the machine."""
    while processes := psutil.Process().children(recursive=True):
        unlink_shared_memory(processes)
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(processes, timeout=1)
    remove_leftovers(config)


def _label(config: PodConfig) -> str:
    identity = f"{config.name} {config.host} {config.port}"
    return f"keepwarm-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
