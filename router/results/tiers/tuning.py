"""What self-tuning decides, from what it has seen."""

from typing import NamedTuple

from router.results.config import LEAST_MEMORY_BYTES, LONGEST_REDIS_TIMEOUT_MS

SHORTEST_REDIS_TIMEOUT_MS = 2
CALM_SECONDS = 60.0
_LEAST_GHOST_HITS = 10
_LEAST_PROBES = 8


class Change(NamedTuple):
    value: int
    message: str


class MemoryUse(NamedTuple):
    limit_bytes: int
    hot_bytes: int  # of entries that have been hit and are not idle
    seconds: float  # over which the next two were counted
    hits: int
    ghost_hits: int


class Probes(NamedTuple):
    sent: int = 0
    slow: int = 0  # not answered within LONGEST_REDIS_TIMEOUT_MS


def tune_memory(use: MemoryUse, most_bytes: int) -> Change | None:
    limit = use.limit_bytes
    if limit < most_bytes and use.ghost_hits >= max(_LEAST_GHOST_HITS, use.hits / 100):
        grown = min(2 * limit, most_bytes)
        return Change(
            grown,
            f"The memory tier grew from {_mib(limit)} to {_mib(grown)}: a larger one would have "
            f"had {use.ghost_hits:,} more hits than its {use.hits:,} in {use.seconds:.0f} s.",
        )
    calm = use.seconds >= CALM_SECONDS and not use.ghost_hits
    # What is hot must fit in half of what is left, or the tier would soon grow again.
    if limit > LEAST_MEMORY_BYTES and calm and use.hot_bytes <= limit / 4:
        shrunk = max(limit // 2, LEAST_MEMORY_BYTES)
        return Change(
            shrunk,
            f"The memory tier shrank from {_mib(limit)} to {_mib(shrunk)}: a larger one would "
            f"have had no more hits in {use.seconds:.0f} s, and the entries being hit take "
            f"{_mib(use.hot_bytes)}.",
        )
    return None


def tune_timeout(timeout_ms: int, probes: Probes) -> Change | None:
    """Probes wait as long whatever the timeout, so a tight one cannot hide that Redis is well."""
    if probes.sent < _LEAST_PROBES:
        return None
    if probes.slow >= probes.sent / 4:
        verb, chosen = "tightened", max(timeout_ms // 2, SHORTEST_REDIS_TIMEOUT_MS)
    elif not probes.slow:
        verb, chosen = "relaxed", min(2 * timeout_ms + 1, LONGEST_REDIS_TIMEOUT_MS)
    else:
        return None
    if chosen == timeout_ms:
        return None
    return Change(
        chosen,
        f"The Redis timeout {verb} from {timeout_ms} ms to {chosen} ms: {probes.slow or 'none'} "
        f"of {probes.sent} probes took over {LONGEST_REDIS_TIMEOUT_MS} ms.",
    )


def _mib(size: int) -> str:
    return f"{size / 2**20:,.0f} MiB"
