"""What every side is given: the model, the cores and the caches."""

from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
SERVICE = "bench"
PODS = 2  # on one core each
LOAD = 0.7  # of what the opponent sustains
DTYPE = "bfloat16"
MAX_MODEL_LEN = 4096

# The sizes that Keepwarm would choose for this length: two whole requests, and four times that.
DEVICE_CACHE_BYTES = 183 * 2**20
HOST_CACHE_BYTES = 4 * DEVICE_CACHE_BYTES


@dataclass(frozen=True)
class Endpoint:
    url: str  # of chat completions
    key: str
