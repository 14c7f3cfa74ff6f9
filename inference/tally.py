"""The counts of a pod that vLLM lacks.

The engine core counts and the API process reports, so they lie in a file that both map. Asking the
core instead would wait for its step to end.
"""

import mmap
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from inference.index import PodInfo

HELD, CAPACITY = "keepwarm:cache_tokens", "keepwarm:cache_capacity_tokens"
EVICTED, PEER_BYTES = "keepwarm:evicted_tokens_total", "keepwarm:peer_bytes_total"
FAILED_PULLS = "keepwarm:failed_pulls_total"

Name = Literal[
    "device_blocks",
    "host_blocks",
    "device_evictions",
    "host_evictions",
    "received_bytes",
    "sent_bytes",
    "failed_pulls",
]
_PLACES = {name: place for place, name in enumerate(get_args(Name))}
_BYTES = 8 * len(_PLACES)


class Tally:
    def __init__(self, path: Path | None = None) -> None:
        """Without a path, no other process sees it."""
        if path:
            with path.open("a+b") as file:
                file.truncate(_BYTES)
                memory = mmap.mmap(file.fileno(), _BYTES)
        else:
            memory = mmap.mmap(-1, _BYTES)
        self._counts = memoryview(memory).cast("q")
        self._adding = threading.Lock()

    def __getitem__(self, name: Name) -> int:
        return self._counts[_PLACES[name]]

    def __setitem__(self, name: Name, count: int) -> None:
        self._counts[_PLACES[name]] = count

    def add(self, name: Name, amount: int = 1) -> None:
        with self._adding:
            self._counts[_PLACES[name]] += amount


class TallyCollector(Collector):
    def __init__(self, tally: Tally, info: PodInfo) -> None:
        self._tally, self._info = tally, info

    def collect(self) -> Iterator[Metric]:
        tally, info = self._tally, self._info
        held = GaugeMetricFamily(HELD, "Tokens whose blocks a tier holds.", labels=["tier"])
        capacity = GaugeMetricFamily(CAPACITY, "Tokens that a tier can hold.", labels=["tier"])
        evicted = CounterMetricFamily(EVICTED, "Tokens dropped to make room.", labels=["tier"])
        for family, device, host in (
            (held, tally["device_blocks"], tally["host_blocks"]),
            (capacity, info.device_blocks, info.host_blocks),
            (evicted, tally["device_evictions"], tally["host_evictions"]),
        ):
            family.add_metric(["device"], device * info.block_size)
            family.add_metric(["host"], host * info.block_size)
            yield family
        moved = CounterMetricFamily(PEER_BYTES, "Blocks moved between pods.", labels=["direction"])
        moved.add_metric(["received"], tally["received_bytes"])
        moved.add_metric(["sent"], tally["sent_bytes"])
        yield moved
        yield CounterMetricFamily(FAILED_PULLS, "Pulls that broke.", tally["failed_pulls"])
