"""Calls to a running router replica, on its admin address."""

from typing import TypeVar

import httpx2
import msgspec

from router.config import SNAPSHOT_PATH, STATE_PATH, ReplicaState, Snapshot
from router.results.config import ENTRIES_PATH, REPORT_PATH, EntryQuery, EntrySummary, Report

TIMEOUT_SECONDS = 3

# Each call would otherwise build one of its own, which takes longer than the call.
_TLS = httpx2.create_ssl_context(trust_env=False)

Answer = TypeVar("Answer")


class RouterUnreachable(Exception):
    """The replica gave no answer, or not the one asked for."""


class RouterClient:
    def __init__(self, admin_url: str, secret: str) -> None:
        self._url = admin_url
        self._secret = secret

    def state(self) -> ReplicaState:
        return self._call("GET", STATE_PATH, ReplicaState)

    def push(self, snapshot: Snapshot) -> ReplicaState:
        """Returns once the snapshot, or a newer one, is in force."""
        return self._call("PUT", SNAPSHOT_PATH, ReplicaState, snapshot)

    def report(self) -> Report:
        return self._call("GET", REPORT_PATH, Report)

    def entries(self, query: EntryQuery) -> list[EntrySummary]:
        return self._call("POST", ENTRIES_PATH, list[EntrySummary], query)

    def _call(
        self, method: str, path: str, answer: type[Answer], body: msgspec.Struct | None = None
    ) -> Answer:
        try:
            reply = httpx2.request(
                method,
                self._url + path,
                content=None if body is None else msgspec.json.encode(body),
                headers={"Authorization": f"Bearer {self._secret}"},
                timeout=TIMEOUT_SECONDS,
                trust_env=False,
                verify=_TLS,
            )
            if not reply.is_success:
                raise RouterUnreachable(f"{self._url} answered {reply.status_code}: {reply.text}")
            return msgspec.json.decode(reply.content, type=answer)
        except (httpx2.HTTPError, msgspec.DecodeError) as error:
            raise RouterUnreachable(f"{self._url}: {error}") from error
