"""Makes a scrubbed request ready for a pod, and bounds what waits for that."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from router.call import Call
from router.errors import Refusal
from router.fleet import Fleet
from router.routes import Route
from router.stages import next_stage

# Long prompts are tokenised one at a time, and wait for that before the queue's limits apply.
MOST_PREPARING_BYTES = 128 * 2**20  # for each tenant


class Intake:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._preparing: Counter[str] = Counter()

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
        self._preparing[tenant] += size
        try:
            if self._preparing[tenant] > MOST_PREPARING_BYTES:
                raise Refusal(429, "Too many long prompts at once. Try again in 5 s.", 5)
            return await work(*arguments)
        finally:
            self._preparing[tenant] -= size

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
