"""The address that clients call."""

import time

from router.call import Call
from router.errors import ANTHROPIC, OPENAI, Refusal
from router.http.exchange import JSON, Exchange
from router.model_list import MODELS_PATH, describe_models
from router.relay import relay
from router.replica import Replica
from router.results import admission
from router.results.inquiry import Inquiry
from router.routes import ROUTES, Route
from router.scrub import scrubbed


class Endpoint:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._started = int(time.time())

    async def answer(self, exchange: Exchange) -> None:
        try:
            await self._answer(exchange)
        except Refusal as refusal:
            route = ROUTES.get(exchange.path)
            other = ANTHROPIC if b"anthropic-version" in exchange.headers else OPENAI
            exchange.refuse(refusal, route.dialect if route else other)

    async def _answer(self, exchange: Exchange) -> None:
        self._replica.follow_file()
        snapshot, access = self._replica.settings()
        method, path = exchange.method, exchange.path
        if path == "/health" and method == "GET":
            exchange.respond(200, [JSON], b"{}")
            return
        tenant = access.tenant(exchange)
        if method == "GET" and (path + "/").startswith(MODELS_PATH + "/"):
            exchange.respond(200, [JSON], describe_models(path, snapshot, self._started))
            return
        route = ROUTES.get(path)
        if route is None:
            raise Refusal(404, f"There is no such route. Use {', '.join([MODELS_PATH, *ROUTES])}.")
        if method != "POST":
            raise Refusal(405, f"{path} takes POST.")

        intake = self._replica.intake
        reading = exchange.read_body() if exchange.complete else intake.receive(exchange, tenant)
        if call := await self._admit(exchange, await reading, route, tenant):
            await relay(self._replica.fleet, call, snapshot.max_retries, exchange)

    async def _admit(
        self, exchange: Exchange, raw: bytes, route: Route, tenant: str
    ) -> Call | None:
        """None if the result cache has seen to the request."""
        replica = self._replica
        cache = replica.results.cache
        if cache:
            inquiry = Inquiry(exchange, route, tenant, raw)
            if cache.answer_again(inquiry):
                return None
        body = scrubbed(raw, route, replica.settings()[0], replica.config.secret, tenant)
        size = len(raw)
        del raw  # the cache may take as long as the answer does
        if cache and await admission.answer(cache, inquiry, body):
            return None
        return await replica.intake.prepare(body, size, route, tenant, exchange.arrived)
