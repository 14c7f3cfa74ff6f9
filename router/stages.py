"""Requests that arrive together go through their preparation side by side, a stage at a time.

The code of a whole request is more than a processor's caches hold, and that of one stage is not.
"""

import asyncio
from collections.abc import Awaitable


def next_stage() -> Awaitable[None]:
    """Lets the others that are ready catch up. Alone, it costs one turn of the loop."""
    return asyncio.sleep(0)
