"""Whether pulling beats computing, by what this pod has measured of both.

It depends on the hardware: a CPU computes a few megabytes of blocks a second, and a fast GPU more
than many networks carry.
"""

import statistics
from collections import defaultdict, deque

from inference.config.pod import Device
from inference.peers.wire import STALL_SECONDS

# A shorter step is mostly overhead, and says little about what a token costs.
_MIN_STEP_TOKENS = 128
# What pulled blocks cost besides the transfer: the engine's steps that move them to the device.
# On an H100, a pull that moved its bytes in less time than computing took still lost by 50 ms.
_HAND_OVER_SECONDS: dict[Device, float] = {"cpu": 0.005, "cuda": 0.05}
# One slow pull proves nothing, and a verdict lapses so that a network that recovers is noticed.
_MIN_PULLS = 3
_PULL_MEMORY_SECONDS = 600
_SLOWEST_BYTES_A_SECOND = 100e6
_FASTEST_BYTES_A_SECOND = 20e9  # assumed until pulls have been timed


class Costs:
    def __init__(self, block_tokens: int, block_bytes: int, device: Device) -> None:
        self._hand_over = _HAND_OVER_SECONDS[device]
        self._block_tokens = block_tokens
        self._block_bytes = block_bytes
        # Seconds a block, by the step's size, so that many short steps do not hide the long ones.
        self._computed: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=32))
        # (when, seconds a block), by size, since large pulls use more connections than small ones.
        self._pulled: dict[int, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=7))

    def record_step(self, tokens: int, seconds: float) -> None:
        if tokens >= _MIN_STEP_TOKENS:
            self._computed[_size_class(tokens)].append(seconds / tokens * self._block_tokens)

    def record_pull(self, blocks: int, seconds: float, now: float) -> None:
        self._pulled[_size_class(blocks)].append((now, seconds / blocks))

    def favours_pull(self, blocks: int, now: float) -> bool:
        computing = self._computing_seconds(blocks)
        if computing is None:
            return True
        pulls = self._pulled[_size_class(blocks)]
        recent = [rate for when, rate in pulls if now - when < _PULL_MEMORY_SECONDS]
        hoped = self._block_bytes / _FASTEST_BYTES_A_SECOND
        rate = statistics.median(recent) if len(recent) >= _MIN_PULLS else hoped
        return blocks * rate + self._hand_over < computing

    def patience_seconds(self, blocks: int) -> float:
        """How long a pull may take: little more than computing the blocks would."""
        slowest = blocks * self._block_bytes / _SLOWEST_BYTES_A_SECOND
        return STALL_SECONDS + (self._computing_seconds(blocks) or slowest)

    def _computing_seconds(self, blocks: int) -> float | None:
        # The lower quartile leaves out steps that were slow for reasons of their own. The quickest
        # size has the least of a step's overhead, which a pull does not save.
        rates = [sorted(steps)[len(steps) // 4] for steps in self._computed.values()]
        return blocks * min(rates) if rates else None


def _size_class(count: int) -> int:
    return count.bit_length() // 2
