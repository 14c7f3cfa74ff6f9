"""Tries a download again while the network is at fault."""

import time
from collections.abc import Callable

from deployments.errors import Interrupted

_PAUSE_SECONDS = (2, 5, 10, 15, 30, *[60] * 14)  # a quarter of an hour in all


def with_retries[Result](attempt: Callable[[], Result], tell: Callable[[str], None]) -> Result:
    for pause in _PAUSE_SECONDS:
        try:
            return attempt()
        except Interrupted as error:
            tell(f"{error} Trying again in {pause} s")
            time.sleep(pause)
    return attempt()
