"""Has the console take this machine for one with room for a thousand services."""

from deployments.fit.resources import Capacity
from deployments.runtimes.local import machine
from deployments.units import GIB

_CAPACITY = Capacity(tuple(range(256)), 100_000 * GIB, 100_000 * GIB, ())


def pretend() -> None:
    machine.capacity = lambda: _CAPACITY  # type: ignore[assignment]
