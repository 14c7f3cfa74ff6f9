"""What this machine has."""

import contextlib
import ipaddress
import os
import shutil
import socket
from pathlib import Path

import psutil
import pynvml
from cachetools.func import ttl_cache

from deployments.fit.resources import Capacity, Gpu
from deployments.units import GIB

KEPT_FOR_SYSTEM = GIB  # for the operating system and the console
_SHARED_MEMORY = "/dev/shm"
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@ttl_cache(ttl=30)
def capacity() -> Capacity:
    limits = [psutil.virtual_memory().total]
    for file in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(file).read_text()))
    return Capacity(
        cores=tuple(sorted(os.sched_getaffinity(0))),
        memory=max(0, min(limits) - KEPT_FOR_SYSTEM),
        shared_memory=shutil.disk_usage(_SHARED_MEMORY).total,
        gpus=_gpus(),
    )


def free_memory() -> int:
    return psutil.virtual_memory().available


def free_shared_memory() -> int:
    return shutil.disk_usage(_SHARED_MEMORY).free


def free_gpu_memory(uuid: str) -> int:
    """Of a GPU that is gone, or whose driver does not answer, nothing is free."""
    with contextlib.suppress(pynvml.NVMLError), contextlib.ExitStack() as stack:
        pynvml.nvmlInit()
        stack.callback(pynvml.nvmlShutdown)
        return int(pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByUUID(uuid)).free)
    return 0


def is_port_free(port: int) -> bool:
    try:
        socket.create_server(("", port)).close()
    except OSError:
        return False
    return True


@ttl_cache(ttl=30)
def addresses() -> list[str]:
    found = (entry for entries in psutil.net_if_addrs().values() for entry in entries)
    own = {entry.address for entry in found if entry.family == socket.AF_INET}
    return sorted(address for address in own if not ipaddress.ip_address(address).is_loopback)


def _gpus() -> tuple[Gpu, ...]:
    """The emptiest first, so that pods avoid GPUs that other programs use."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return ()
    try:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        found = []
        for index in range(pynvml.nvmlDeviceGetCount()):
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            uuid, memory = pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetMemoryInfo(handle)
            if visible is None or {str(index), uuid} & set(visible.split(",")):
                gpu = Gpu(uuid, pynvml.nvmlDeviceGetName(handle), memory.total)
                found.append((memory.used // GIB, index, gpu))
        return tuple(gpu for *_, gpu in sorted(found))
    finally:
        pynvml.nvmlShutdown()
