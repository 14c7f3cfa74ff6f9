"""Calls to a running router replica, on its admin address."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from urllib.parse import quote

import httpx2
import msgspec

from router.config import RETIRE_PATH, SNAPSHOT_PATH, STATE_PATH, ReplicaState, Snapshot
from router.insight.config import (
    CHOICE_HEADER,
    INSPECT_PATH,
    MOST_INSPECTED_BYTES,
    TENANT_HEADER,
    TRAFFIC_PATH,
    TRIAL_PATH,
    Choice,
    Comparison,
    Objection,
    Pair,
    TrafficReport,
)
from router.results.config import ENTRIES_PATH, REPORT_PATH, EntryQuery, EntrySummary, Report

TIMEOUT_SECONDS = 3
INSPECT_SECONDS = 30

# Each call would otherwise build one of its own, which takes longer than the call.
_TLS = httpx2.create_ssl_context(trust_env=False)


class RouterUnreachable(Exception):
    """The replica gave no answer, or not the one asked for."""


class PairRefused(Exception):
    """`field` is the Pair's that is at fault, or "" if the router can compare nothing now."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class Trial(msgspec.Struct, frozen=True):
    status: int
    content_type: str
    choice: Choice | None  # None if no pod answered
    chunks: AsyncIterator[bytes]


class RouterClient:
    def __init__(self, admin_url: str, secret: str) -> None:
        self._url = admin_url
        self._headers = {"Authorization": f"Bearer {secret}"}

    def state(self) -> ReplicaState:
        return self._call("GET", STATE_PATH, ReplicaState)

    def push(self, snapshot: Snapshot) -> ReplicaState:
        """Returns once the snapshot, or a newer one, is in force."""
        return self._call("PUT", SNAPSHOT_PATH, ReplicaState, snapshot)

    def retire(self) -> bool:
        """Has it take no more clients. True once it has answered those that it had."""
        return self._call("POST", RETIRE_PATH, bool)

    def report(self) -> Report:
        return self._call("GET", REPORT_PATH, Report)

    def entries(self, query: EntryQuery) -> list[EntrySummary]:
        return self._call("POST", ENTRIES_PATH, list[EntrySummary], query)

    def traffic(self) -> TrafficReport:
        return self._call("GET", TRAFFIC_PATH, TrafficReport)

    def inspect(self, pair: Pair) -> Comparison:
        """Raises PairRefused."""
        for field, text in msgspec.structs.asdict(pair).items():
            _check_sendable(field, text)
        return self._call("POST", INSPECT_PATH, Comparison, pair, INSPECT_SECONDS)

    @contextlib.asynccontextmanager
    async def trial(self, tenant: str, body: bytes) -> AsyncIterator[Trial]:
        """Enters when the reply begins. Leaving, or being cancelled, aborts the request."""
        # The router ends a silence itself, after as long as the service allows.
        timeout = httpx2.Timeout(TIMEOUT_SECONDS, read=None)
        headers = self._headers | {TENANT_HEADER: quote(tenant)}
        with self._reaching():
            async with (
                httpx2.AsyncClient(timeout=timeout, trust_env=False, verify=_TLS) as http,
                http.stream("POST", self._url + TRIAL_PATH, content=body, headers=headers) as reply,
            ):
                encoded = reply.headers.get(CHOICE_HEADER)
                choice = msgspec.json.decode(encoded, type=Choice) if encoded else None
                content_type = reply.headers.get("content-type", "")
                yield Trial(reply.status_code, content_type, choice, self._chunks(reply))

    async def _chunks(self, reply: httpx2.Response) -> AsyncIterator[bytes]:
        with self._reaching():
            async for data in reply.aiter_bytes():
                yield data

    def _call[Answer](
        self,
        method: str,
        path: str,
        answer: type[Answer],
        body: msgspec.Struct | None = None,
        seconds: float | None = None,
    ) -> Answer:
        with self._reaching():
            reply = httpx2.request(
                method,
                self._url + path,
                content=None if body is None else msgspec.json.encode(body),
                headers=self._headers,
                timeout=httpx2.Timeout(seconds or TIMEOUT_SECONDS, connect=TIMEOUT_SECONDS),
                trust_env=False,
                verify=_TLS,
            )
            if reply.status_code == 422:
                objection = msgspec.json.decode(reply.content, type=Objection)
                raise PairRefused(objection.field, objection.message)
            if not reply.is_success:
                raise RouterUnreachable(f"{self._url} answered {reply.status_code}: {reply.text}")
            return msgspec.json.decode(reply.content, type=answer)

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.HTTPError, msgspec.DecodeError) as error:
            raise RouterUnreachable(f"{self._url}: {error}") from error


def _check_sendable(field: str, text: str) -> None:
    name = field if field == "path" else f"{field} request"
    try:
        size = len(msgspec.json.encode(text))
    except UnicodeEncodeError:
        raise PairRefused(field, f"The {name} is not valid Unicode.") from None
    if size > MOST_INSPECTED_BYTES:
        raise PairRefused(field, f"The {name} is larger than {MOST_INSPECTED_BYTES // 2**20} MiB.")
