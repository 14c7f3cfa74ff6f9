"""Calls to a running pod, and `remove_leftovers` for a dead one."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import httpx2
import msgspec

from inference.counters import BETWEEN_TOKENS_BOUNDS as BETWEEN_TOKENS_BOUNDS
from inference.counters import Counters as Counters
from inference.counters import parse_counters
from inference.index import INHERIT_PATH, LEAVE_PATH, POD_INFO_PATH, Bequest, Lull, PodInfo
from inference.life import remove_leftovers as remove_leftovers

TIMEOUT_SECONDS = 3
COMPLETION_TIMEOUT_SECONDS = 600
MOST_HEIRS = 4

# Each client would otherwise build one of its own, which takes longer than a call.
_TLS = httpx2.create_ssl_context(trust_env=False)


class PodUnreachable(Exception):
    """The pod gave no answer, or not the one asked for."""


class PodSlow(PodUnreachable):
    """It gave none in time."""


@dataclass(frozen=True)
class FirstToken:
    seconds: float
    prompt_tokens: int


class _Usage(msgspec.Struct):
    prompt_tokens: int


class _Chunk(msgspec.Struct):
    choices: list[object]
    usage: _Usage | None = None


class PodClient:
    def __init__(self, url: str, secret: str) -> None:
        self._url = url
        self._secret = secret

    def healthy(self) -> bool:
        """Not while it is leaving."""
        try:
            with self._connect() as http:
                return http.get("/health").status_code == 200
        except PodUnreachable:
            return False

    def leave(self) -> Lull:
        with self._connect() as http:
            return msgspec.json.decode(http.post(LEAVE_PATH).raise_for_status().content, type=Lull)

    def info(self) -> PodInfo:
        with self._connect() as http:
            reply = http.get(POD_INFO_PATH).raise_for_status()
            return msgspec.json.decode(reply.content, type=PodInfo)

    def inherit(self, giver: str, leaving: Sequence[str]) -> bool:
        """Has it take over that incarnation's blocks, and says whether it is through."""
        bequest = msgspec.json.encode(Bequest(giver, tuple(leaving)))
        with self._connect() as http:
            reply = http.post(INHERIT_PATH, content=bequest).raise_for_status()
            return msgspec.json.decode(reply.content, type=bool)

    def counters(self) -> Counters:
        with self._connect() as http:
            # In this order, a restart in between cannot give a new life the counts of the old one.
            info = http.get(POD_INFO_PATH).raise_for_status().content
            metrics = http.get("/metrics").raise_for_status().text
            return parse_counters(msgspec.json.decode(info, type=PodInfo).incarnation, metrics)

    def first_token(self, model: str, prompt: str, salt: str) -> FirstToken:
        body = {
            "model": model,
            "prompt": prompt,
            "cache_salt": salt,
            "max_tokens": 1,
            "temperature": 0,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        seconds = None
        with self._connect(COMPLETION_TIMEOUT_SECONDS) as http:
            started = time.perf_counter()
            with http.stream("POST", "/v1/completions", json=body) as reply:
                if not reply.is_success:
                    reply.read()
                    raise PodUnreachable(f"{self._url} answered {reply.status_code}: {reply.text}")
                for line in reply.iter_lines():
                    if not line.startswith("data: {"):
                        continue
                    seconds = seconds or time.perf_counter() - started
                    chunk = msgspec.json.decode(line.removeprefix("data: "), type=_Chunk)
                    if chunk.usage:
                        return FirstToken(seconds, chunk.usage.prompt_tokens)
        raise PodUnreachable(f"{self._url} ended its answer early.")

    @contextmanager
    def _connect(self, read_seconds: float | None = None) -> Iterator[httpx2.Client]:
        try:
            with httpx2.Client(
                base_url=self._url,
                headers={"Authorization": f"Bearer {self._secret}"},
                timeout=httpx2.Timeout(TIMEOUT_SECONDS, read=read_seconds or TIMEOUT_SECONDS),
                trust_env=False,
                verify=_TLS,
            ) as http:
                yield http
        except (httpx2.HTTPError, ValueError) as error:
            kind = PodSlow if isinstance(error, httpx2.TimeoutException) else PodUnreachable
            raise kind(f"{self._url}: {error}") from error
