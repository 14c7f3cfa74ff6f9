"""The admin address, where the console reads a replica's state and pushes snapshots."""

import hmac

import msgspec

from router.access import presented_keys
from router.config import SNAPSHOT_PATH, STATE_PATH
from router.errors import OPENAI, Refusal
from router.http.exchange import JSON, Exchange
from router.replica import Replica
from router.results.config import ENTRIES_PATH, REPORT_PATH, EntryQuery


class Admin:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica

    async def answer(self, exchange: Exchange) -> None:
        try:
            exchange.respond(200, [JSON], await self._answer(exchange))
        except Refusal as refusal:
            exchange.refuse(refusal, OPENAI)

    async def _answer(self, exchange: Exchange) -> bytes:
        call = exchange.method, exchange.path
        if call == ("GET", "/health"):
            return b"{}"
        secret = self._replica.config.secret.encode()
        if not any(hmac.compare_digest(key, secret) for key in presented_keys(exchange)):
            raise Refusal(401, "The admin address needs the service's secret.")
        if call == ("GET", REPORT_PATH):
            return msgspec.json.encode(await self._replica.results.report())
        if call == ("POST", ENTRIES_PATH):
            try:
                query = msgspec.json.decode(await exchange.read_body(), type=EntryQuery)
            except ValueError as error:
                raise Refusal(400, f"The query is not valid: {error}") from error
            return msgspec.json.encode(await self._replica.results.entries(query))
        if call == ("PUT", SNAPSHOT_PATH):
            try:
                self._replica.accept_push(await exchange.read_body())
            except ValueError as error:
                raise Refusal(400, f"The snapshot is not valid: {error}") from error
        elif call != ("GET", STATE_PATH):
            raise Refusal(404, "There is no such route.")
        return msgspec.json.encode(self._replica.state())
