"""Has a region put back what was changed or removed by hand, every few passes."""

import threading
from uuid import UUID

from cachetools import TTLCache

from deployments import snapshots
from deployments.models import Service
from deployments.runtimes.interface import Runtime

_SECONDS = 10  # on a cluster it takes several calls for each service

_in_order: TTLCache[tuple[UUID, int], bool] = TTLCache(maxsize=100_000, ttl=_SECONDS)
_lock = threading.Lock()


def keep_up(service: Service, runtime: Runtime) -> list[str]:
    """What could not be put right, as sentences."""
    key = service.uid, service.generation
    with _lock:
        if key in _in_order:
            return []
    problems = runtime.maintain(service)
    if not runtime.has_snapshot(service):
        snapshots.store(service, rewrite=True)
    if not problems:
        with _lock:
            _in_order[key] = True
    return problems
