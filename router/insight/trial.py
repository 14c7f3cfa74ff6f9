"""A chat from the console. It takes a client's way to a pod, and is told why that pod."""

from urllib.parse import unquote

import msgspec

from router.errors import Refusal
from router.http.exchange import Exchange
from router.insight.choice import explain
from router.insight.config import CHOICE_HEADER, TENANT_HEADER, TRIAL_TENANT_PREFIX
from router.relay import relay
from router.replica import Replica
from router.request import Decision, Request
from router.routes import CHAT_PATH, ROUTES
from router.scrub import scrubbed


async def run_trial(replica: Replica, exchange: Exchange) -> None:
    snapshot, _ = replica.settings()
    tenant = unquote(exchange.headers.get(TENANT_HEADER.encode(), b"").decode("latin-1"))
    # As a key's tenant, the caller could find out what that tenant has sent.
    if not tenant.startswith(TRIAL_TENANT_PREFIX):
        raise Refusal(400, f"A trial's tenant must begin with {TRIAL_TENANT_PREFIX}")
    exchange.tenant = tenant
    raw, route = await exchange.read_body(), ROUTES[CHAT_PATH]
    body = scrubbed(raw, route, snapshot, replica.config.secret, tenant)
    call = await replica.intake.prepare(body, len(raw), route, tenant, exchange.arrived)
    call.witness = _Witness(exchange)
    try:
        await relay(replica.fleet, call, snapshot.max_retries, exchange)
    except Refusal:
        exchange.more_headers = ""
        raise


class _Witness:
    """A held request is decided again and again. The last decision is the one that sends it."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._try: Request | None = None
        self._began = 0.0
        self._pods: list[str] = []  # one for each try

    def __call__(self, decision: Decision) -> None:
        if decision.request is self._try:
            self._pods.pop()
        else:
            self._try, self._began = decision.request, decision.now
        choice = explain(decision, decision.now - self._began, self._pods)
        self._pods.append(choice.pod)
        encoded = msgspec.json.encode(choice).decode()
        self._exchange.more_headers = f"{CHOICE_HEADER}: {encoded}\r\n"
