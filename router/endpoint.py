"""The address that clients call."""

import time
from collections import Counter

import msgspec

from router.config import Snapshot
from router.errors import ANTHROPIC, OPENAI, Refusal
from router.http.exchange import JSON, Exchange
from router.relay import Call, relay
from router.replica import Replica
from router.routes import ROUTES, Route
from router.scrub import scrubbed
from router.stages import next_stage

MODELS_PATH = "/v1/models"
# Long prompts are tokenised one at a time, and wait for that before the queue's limits apply.
MOST_PREPARING_BYTES = 128 * 2**20  # for each tenant


class Endpoint:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._started = int(time.time())
        self._preparing: Counter[str] = Counter()

    async def answer(self, exchange: Exchange) -> None:
        try:
            await self._answer(exchange)
        except Refusal as refusal:
            route = ROUTES.get(exchange.path)
            other = ANTHROPIC if b"anthropic-version" in exchange.headers else OPENAI
            exchange.refuse(refusal, route.dialect if route else other)

    async def _answer(self, exchange: Exchange) -> None:
        snapshot, access = self._replica.settings()
        method, path = exchange.method, exchange.path
        if path == "/health" and method == "GET":
            exchange.respond(200, [JSON], b"{}")
            return
        tenant = access.tenant(exchange)
        if path == MODELS_PATH and method == "GET":
            exchange.respond(200, [JSON], self._models(snapshot))
            return
        route = ROUTES.get(path)
        if route is None:
            raise Refusal(404, f"There is no such route. Use {', '.join([MODELS_PATH, *ROUTES])}.")
        if method != "POST":
            raise Refusal(405, f"{path} takes POST.")

        call = await self._admit(await exchange.read_body(), route, snapshot, tenant)
        await relay(self._replica.fleet, call, snapshot.max_retries, exchange)

    async def _admit(self, raw: bytes, route: Route, snapshot: Snapshot, tenant: str) -> Call:
        self._preparing[tenant] += len(raw)
        try:
            if self._preparing[tenant] > MOST_PREPARING_BYTES:
                raise Refusal(429, "Too many long prompts at once. Try again in 5 s.", 5)
            return await self._prepare(raw, route, snapshot, tenant)
        finally:
            self._preparing[tenant] -= len(raw)

    async def _prepare(self, raw: bytes, route: Route, snapshot: Snapshot, tenant: str) -> Call:
        body = scrubbed(raw, route, snapshot, self._replica.config.secret, tenant)
        # Encoded first, because a chat template can change the values that it is given.
        payload = msgspec.json.encode(body)
        # A response's stream begins before its prompt is computed.
        signals = body.get("stream") is True and route.form != "responses"
        await next_stage()
        prompts = await self._replica.fleet.predict(route.form, body, len(raw))
        await next_stage()
        return Call(route, payload, prompts, tenant, signals)

    def _models(self, snapshot: Snapshot) -> bytes:
        # A pod's own answer would show the folder that its weights lie in.
        models = [
            {"id": name, "object": "model", "created": self._started, "owned_by": snapshot.service}
            for name in snapshot.model_names
        ]
        return msgspec.json.encode({"object": "list", "data": models})
