"""How much of a core an install takes while nobody uses it."""

import time
from collections import defaultdict
from pathlib import Path

import psutil

from benchmarks.install import Install
from benchmarks.width.figures import Figure
from benchmarks.width.service import own_processes

_AIM_PERCENT = 3
_SETTLING_SECONDS = 4


def measure(install: Install, name: str, seconds: int) -> Figure:
    time.sleep(_SETTLING_SECONDS)
    before = {process: _spent(process) for process in own_processes(install)}
    time.sleep(seconds)
    shares: defaultdict[str, float] = defaultdict(float)
    for process, spent in before.items():
        shares[_name(install, process)] += (_spent(process) - spent) / seconds * 100
    parts = ", ".join(f"{part} {share:.1f}" for part, share in shares.items() if share)
    return Figure("Idle", name, sum(shares.values()), _AIM_PERCENT, "% of a core", parts)


def _spent(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:4])  # with the children that have ended


def _name(install: Install, process: psutil.Process) -> str:
    """Each program runs in a folder that is named for it."""
    return "up" if process == install.process else Path(process.cwd()).name
