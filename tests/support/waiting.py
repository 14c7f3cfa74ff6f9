import contextlib
import fcntl
import os
import random
import socket
import tempfile
import time
from pathlib import Path

# Clear of Keepwarm's own, and below those that the kernel gives to connections and to port 0.
_PORTS = range(20_000, 28_000)
_untried_ports = random.SystemRandom().sample(_PORTS, len(_PORTS))
# A process locks one byte for each port that it was given, until it ends.
_claims = Path(tempfile.gettempdir(), f"keepwarm-test-ports-{os.getuid()}").open("ab")  # noqa: SIM115


def wait_for(condition, seconds=60, interval=0.05):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} stayed false for {seconds} s")
        time.sleep(interval)
    return value


def free_port():
    """One that nothing else takes, in any worker, however long its server needs to start."""
    while True:
        port = _untried_ports.pop()
        with contextlib.suppress(OSError), socket.socket() as probe:
            fcntl.lockf(_claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            probe.bind(("127.0.0.1", port))
            return port


def listens(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0
