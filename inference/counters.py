"""What a pod has counted in one life, read from its /metrics."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from prometheus_client.parser import text_string_to_metric_families

from inference import tally

# Upper bounds in seconds. Each is one of vLLM's.
BETWEEN_TOKENS_BOUNDS = (0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 1, 2.5, 10)

_CACHED = "vllm:prompt_tokens_cached_by_source_total"
_BY_SOURCE = "vllm:prompt_tokens_by_source_total"
_BETWEEN = "vllm:inter_token_latency_seconds"
_QUEUED = "vllm:request_queue_time_seconds_sum"
_RUNNING, _WAITING = "vllm:num_requests_running", "vllm:num_requests_waiting"
_WANTED = (_CACHED, _BY_SOURCE, _BETWEEN, _QUEUED, _RUNNING, _WAITING, "keepwarm:")
_TELLING_LABELS = ("source", "tier", "direction", "le")


@dataclass(frozen=True)
class TierCounters:
    """In tokens. All are 0 while the context cache is off."""

    held: int
    capacity: int
    evicted: int


@dataclass(frozen=True)
class Counters:
    incarnation: str
    # Prompt tokens by where they came from.
    device: int
    host: int
    peer: int
    computed: int

    between_tokens: tuple[int, ...]  # a count for each bound, and one for all that is longer
    between_tokens_seconds: float
    queued_seconds: float  # of the requests that have ended
    running: int
    waiting: int

    device_tier: TierCounters
    host_tier: TierCounters
    received_bytes: int  # from peers, hand-offs included
    sent_bytes: int
    failed_pulls: int


def parse_counters(incarnation: str, metrics: str) -> Counters:
    values: defaultdict[tuple[str, str], float] = defaultdict(float)
    wanted = "\n".join(line for line in metrics.split("\n") if line.startswith(_WANTED))
    for family in text_string_to_metric_families(wanted):
        for sample in family.samples:
            label = "".join(sample.labels.get(name, "") for name in _TELLING_LABELS)
            values[sample.name, label] += sample.value

    if not all(map(math.isfinite, values.values())):
        raise ValueError("one of its metrics is no finite number")

    def count(name: str, label: str = "") -> int:
        return int(values[name, label])

    def tier(name: str) -> TierCounters:
        return TierCounters(*(count(n, name) for n in (tally.HELD, tally.CAPACITY, tally.EVICTED)))

    bounds = [*(str(float(bound)) for bound in BETWEEN_TOKENS_BOUNDS), "+Inf"]
    up_to = [0, *(count(f"{_BETWEEN}_bucket", bound) for bound in bounds)]
    return Counters(
        incarnation=incarnation,
        device=count(_CACHED, "device"),
        host=count(_CACHED, "host"),
        peer=count(_CACHED, "p2p"),
        computed=count(_BY_SOURCE, "local_compute"),
        between_tokens=tuple(upper - lower for lower, upper in pairwise(up_to)),
        between_tokens_seconds=values[f"{_BETWEEN}_sum", ""],
        queued_seconds=values[_QUEUED, ""],
        running=count(_RUNNING),
        waiting=count(_WAITING),
        device_tier=tier("device"),
        host_tier=tier("host"),
        received_bytes=count(tally.PEER_BYTES, "received"),
        sent_bytes=count(tally.PEER_BYTES, "sent"),
        failed_pulls=count(tally.FAILED_PULLS),
    )
