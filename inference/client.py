"""Calls to a running pod, and `remove_leftovers` for a dead one."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import httpx2
import msgspec
from prometheus_client.parser import text_string_to_metric_families

from inference.index import INHERIT_PATH, POD_INFO_PATH, Bequest, PodInfo
from inference.life import remove_leftovers as remove_leftovers

TIMEOUT_SECONDS = 3
COMPLETION_TIMEOUT_SECONDS = 600

_CACHED = "vllm:prompt_tokens_cached_by_source_total"
_BY_SOURCE = "vllm:prompt_tokens_by_source_total"

# Each client would otherwise build one of its own, which takes longer than a call.
_TLS = httpx2.create_ssl_context(trust_env=False)


class PodUnreachable(Exception):
    """The pod gave no answer, or not the one asked for."""


class PodSlow(PodUnreachable):
    """It gave none in time."""


@dataclass(frozen=True)
class Counters:
    """Prompt tokens by where they came from, in one life of the pod."""

    incarnation: str
    device: int
    host: int
    peer: int
    computed: int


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
        try:
            with self._connect() as http:
                return http.get("/health").is_success
        except PodUnreachable:
            return False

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
        incarnation = self.info().incarnation
        totals: Counter[tuple[str, str]] = Counter()
        with self._connect() as http:
            lines = http.get("/metrics").raise_for_status().text.splitlines()
            wanted = "\n".join(line for line in lines if line.startswith((_CACHED, _BY_SOURCE)))
            for family in text_string_to_metric_families(wanted):
                for sample in family.samples:
                    totals[sample.name, sample.labels["source"]] += int(sample.value)
        return Counters(
            incarnation=incarnation,
            device=totals[_CACHED, "device"],
            host=totals[_CACHED, "host"],
            peer=totals[_CACHED, "p2p"],
            computed=totals[_BY_SOURCE, "local_compute"],
        )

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
    def _connect(self, read_seconds: float = TIMEOUT_SECONDS) -> Iterator[httpx2.Client]:
        try:
            with httpx2.Client(
                base_url=self._url,
                headers={"Authorization": f"Bearer {self._secret}"},
                timeout=httpx2.Timeout(TIMEOUT_SECONDS, read=read_seconds),
                trust_env=False,
                verify=_TLS,
            ) as http:
                yield http
        except (httpx2.HTTPError, msgspec.DecodeError) as error:
            kind = PodSlow if isinstance(error, httpx2.TimeoutException) else PodUnreachable
            raise kind(f"{self._url}: {error}") from error
