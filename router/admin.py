"""The admin address, where the console reads a replica's state and pushes snapshots."""

import hmac

import msgspec
from granian.rsgi import Scope

from router.access import presented_keys
from router.config import SNAPSHOT_PATH, STATE_PATH
from router.errors import OPENAI, Refusal
from router.replica import Replica
from router.rsgi import JSON, Exchange, read_body, refuse


class Admin:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica

    async def __call__(self, scope: Scope, exchange: Exchange) -> None:
        try:
            exchange.write_bytes(200, [JSON], await self._answer(scope, exchange))
        except Refusal as refusal:
            refuse(exchange, refusal, OPENAI)

    async def _answer(self, scope: Scope, exchange: Exchange) -> bytes:
        call = scope.method, scope.path
        if call == ("GET", "/health"):
            return b"{}"
        secret = self._replica.config.secret.encode()
        if not any(hmac.compare_digest(key.encode(), secret) for key in presented_keys(scope)):
            raise Refusal(401, "The admin address needs the service's secret.")
        if call == ("PUT", SNAPSHOT_PATH):
            try:
                self._replica.apply(await read_body(scope, exchange))
            except ValueError as error:
                raise Refusal(400, f"The snapshot is not valid: {error}") from error
        elif call != ("GET", STATE_PATH):
            raise Refusal(404, "There is no such route.")
        return msgspec.json.encode(self._replica.state())
