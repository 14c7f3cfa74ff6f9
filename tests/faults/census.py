"""Compares what a home has on the machine with what its services should have."""

import contextlib
import os
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from deployments.home import Home
from deployments.runtimes.local.program import Program

CONSOLE = ("web", "worker", "broker")
_SHARED_MEMORY = Path("/dev/shm")


def surplus(install):
    """Sentences about each process or address that is doubled, missing or nobody's."""
    services = install.api.get("").raise_for_status().json()["results"]
    pods = [pod for service in services for pod in service["pods"]]
    wanted = Counter([install.home.name, *CONSOLE, *(pod["name"] for pod in pods)])
    groups, listeners = set(), set()
    for process in install.processes():
        with contextlib.suppress(psutil.Error, ProcessLookupError):
            # One that stands for a program which has outlived its supervisor is no second copy.
            if process.cmdline()[-1:] != [Program.__module__]:
                groups.add((Path(process.cwd()).name, os.getpgid(process.pid)))
            listeners |= {
                (Path(process.cwd()).name, socket.laddr.ip)
                for socket in process.net_connections()
                if socket.status == psutil.CONN_LISTEN
            }
    running = Counter(name for name, _ in groups)
    found = [
        f"{name} runs {running[name]} times, not {wanted[name]}"
        for name in running | wanted
        if running[name] != wanted[name]
    ]
    return found + _stray_addresses(install, services, listeners)


def _stray_addresses(install, services, listeners):
    control = Home.open(install.home).control_address
    given = {("broker", control), (install.home.name, control)}
    addresses = Counter()
    for service in services:
        for pod in service["pods"]:
            addresses[pod["address"]] += 1
            given.add((pod["name"], pod["address"]))
            if pod["role"] == "router":
                given.add((pod["name"], urlsplit(service["endpoint"]).hostname))
    found = [f"{address} is given to {n} pods" for address, n in addresses.items() if n > 1]
    # The console and torch listen on 127.0.0.1, which nobody is given.
    found += [f"{name} listens on {ip}" for name, ip in listeners - given if ip != "127.0.0.1"]
    return found + [f"{name} does not listen on {ip}" for name, ip in given - listeners]


class SharedMemory:
    """Knows the files by who had them mapped, since the machine may hold others' too."""

    def __init__(self, install):
        self._install = install
        self.seen = self._mapped()

    def orphans(self):
        left = self.seen - self._mapped()
        return [entry.path for entry in os.scandir(_SHARED_MEMORY) if entry.inode() in left]

    def _mapped(self):
        inodes = set()
        for process in self._install.processes():
            with contextlib.suppress(OSError):
                lines = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
                inodes |= {int(line.split()[4]) for line in lines if f" {_SHARED_MEMORY}/" in line}
        return inodes
