"""The admin address, where the console reads a replica's state and pushes snapshots."""

import hmac

import msgspec

from router.access import presented_keys
from router.config import RETIRE_PATH, SNAPSHOT_PATH, STATE_PATH
from router.errors import OPENAI, Refusal
from router.http.exchange import JSON, Exchange
from router.http.listener import Listener
from router.insight.config import INSPECT_PATH, TRAFFIC_PATH, TRIAL_PATH, Objection, Pair
from router.insight.inspector import inspect
from router.insight.trial import run_trial
from router.replica import Replica
from router.results.config import ENTRIES_PATH, REPORT_PATH, EntryQuery


class Admin:
    def __init__(self, replica: Replica, endpoint: Listener) -> None:
        self._replica = replica
        self._endpoint = endpoint

    async def answer(self, exchange: Exchange) -> None:
        try:
            await self._answer(exchange)
        except Refusal as refusal:
            exchange.refuse(refusal, OPENAI)

    async def _answer(self, exchange: Exchange) -> None:
        call = exchange.method, exchange.path
        if call == ("GET", "/health"):
            exchange.respond(200, [JSON], b"{}")
            return
        secret = self._replica.config.secret.encode()
        if not any(hmac.compare_digest(key, secret) for key in presented_keys(exchange)):
            raise Refusal(401, "The admin address needs the service's secret.")
        if call == ("POST", TRIAL_PATH):
            await run_trial(self._replica, exchange)
            return
        reply = await self._reply(call, exchange)
        status = 422 if isinstance(reply, Objection) else 200
        exchange.respond(status, [JSON], msgspec.json.encode(reply))

    async def _reply(self, call: tuple[str, str], exchange: Exchange) -> object:
        replica = self._replica
        if call == ("GET", TRAFFIC_PATH):
            return await replica.fleet.meter.report(replica.fleet.traffic.held_requests)
        if call == ("POST", INSPECT_PATH):
            return await inspect(replica, await _query(exchange, Pair))
        if call == ("GET", REPORT_PATH):
            return await replica.results.report()
        if call == ("POST", ENTRIES_PATH):
            return await replica.results.entries(await _query(exchange, EntryQuery))
        if call == ("POST", RETIRE_PATH):
            return self._endpoint.retire()
        if call == ("PUT", SNAPSHOT_PATH):
            try:
                replica.accept_push(await exchange.read_body())
            except ValueError as error:
                raise Refusal(400, f"The snapshot is not valid: {error}") from error
        elif call != ("GET", STATE_PATH):
            raise Refusal(404, "There is no such route.")
        return replica.state()


async def _query[Query](exchange: Exchange, kind: type[Query]) -> Query:
    try:
        return msgspec.json.decode(await exchange.read_body(), type=kind)
    except ValueError as error:
        raise Refusal(400, f"The query is not valid: {error}") from error
