"""Whether a replica can trust its snapshot to have every invalidation."""

import asyncio
import time
from collections.abc import Awaitable, Callable

# Less than the console waits for a replica, so one that missed a push knows that it may have.
AWAY_SECONDS = 2
_TICK_SECONDS = 0.5


class Standing:
    """In doubt from its start, and after its process has stood still, until it is confirmed.

    A push confirms it, and so does finding no later generation in Redis.
    """

    def __init__(
        self,
        own: Callable[[], int],
        central: Callable[[], Awaitable[int | None]],
        reread_snapshot: Callable[[], None],
    ) -> None:
        self._own, self._central, self._reread_snapshot = own, central, reread_snapshot
        self._confirmed = False
        # By the wall clock, which also runs while the machine is suspended.
        self._awake_until = time.time() + AWAY_SECONDS

    def is_current(self) -> bool:
        return self._confirmed and time.time() < self._awake_until

    def confirm(self) -> None:
        self._wake()
        self._confirmed = True

    async def check(self) -> bool:
        """Asks Redis, and is False if it cannot tell."""
        central = await self._central()
        self._wake()
        if central is None:
            return False
        if central > self._own():
            self._reread_snapshot()
        self._confirmed = central <= self._own()
        return self._confirmed

    async def watch(self) -> None:
        while True:
            await self.check()
            await asyncio.sleep(_TICK_SECONDS)

    def _wake(self) -> None:
        now = time.time()
        was_away, self._awake_until = now >= self._awake_until, now + AWAY_SECONDS
        if was_away:
            self._confirmed = False
            # A push or an answer that has waited in a socket may be older than the file.
            self._reread_snapshot()
