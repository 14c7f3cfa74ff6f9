"""Makes a scrubbed request ready for a pod, and bounds what waits for that."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from router.call import Call
from router.errors import Refusal
from router.fleet import Fleet
from router.http.exchange import Exchange
from router.routes import Route
from router.stages import next_stage

# Bodies arrive, and long ones wait their turn to be tokenised, before the queue's limits apply.
MOST_PREPARING_BYTES = 128 * 2**20  # for each tenant


class Intake:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._preparing: Counter[str] = Counter()

    async def receive(self, exchange: Exchange, tenant: str) -> bytes:
        """A body that is still arriving."""
        counted = 0

        def count(size: int) -> None:
            nonlocal counted
            counted += size
            self._count(tenant, size)

        exchange.meter = count
        try:
            return await exchange.read_body()
        finally:
            exchange.meter = None
            self._preparing[tenant] -= counted

    def prepare(
        self, body: dict[str, Any], size: int, route: Route, tenant: str, arrived: float
    ) -> Awaitable[Call]:
        """May change `body`."""
        return self.bounded(tenant, size, self._prepare, body, size, route, tenant, arrived)

    async def bounded[*Arguments, Result](
        self,
        tenant: str,
        size: int,
        work: Callable[[*Arguments], Awaitable[Result]],
        *arguments: *Arguments,
    ) -> Result:
        try:
            self._count(tenant, size)
            return await work(*arguments)
        finally:
            self._preparing[tenant] -= size

    def _count(self, tenant: str, size: int) -> None:
        self._preparing[tenant] += size
        if self._preparing[tenant] > MOST_PREPARING_BYTES:
            raise Refusal(429, "Too many long prompts at once. Try again in 5 s.", 5)

    async def _prepare(
        self, body: dict[str, Any], size: int, route: Route, tenant: str, arrived: float
    ) -> Call:
        # Encoded first, because a chat template can change the values that it is given.
        payload = msgspec.json.encode(body)
        # A response's stream begins before its prompt is computed.
        signals = body.get("stream") is True and route.form != "responses"
        await next_stage()
        prompts = await self._fleet.predict(route.form, body, size)
        await next_stage()
        return Call(route, payload, prompts, tenant, signals, arrived)
