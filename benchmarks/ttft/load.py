"""Sends requests to a side and times their tokens."""

import asyncio
import itertools
import time
from collections.abc import Iterable, Sequence

import httpx2
import msgspec

from benchmarks.ttft.results import Reply
from benchmarks.ttft.setting import SERVICE, Endpoint
from benchmarks.ttft.workloads import Request

_SILENCE_SECONDS = 300


class _Delta(msgspec.Struct):
    role: str | None = None
    content: str | None = None


class _Choice(msgspec.Struct):
    delta: _Delta


class _Details(msgspec.Struct):
    cached_tokens: int


class _Usage(msgspec.Struct):
    prompt_tokens: int
    completion_tokens: int
    prompt_tokens_details: _Details | None = None


class _Chunk(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None

    @property
    def has_token(self) -> bool:
        """The opening chunk only names the role. A later one may hold a token that has no text."""
        return any(choice.delta.content or not choice.delta.role for choice in self.choices)


class Load:
    """Its clock starts when it is made."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._http = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else None,
            timeout=_SILENCE_SECONDS,
            # No request waits for a connection, or takes one that the server is closing.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
            trust_env=False,
        )
        self._started = time.perf_counter()

    def now(self) -> float:
        return time.perf_counter() - self._started

    async def open_loop(self, requests: Iterable[Request], times: Sequence[float]) -> list[Reply]:
        """Sends each request at its time, whatever has become of the others."""
        async with self._http:
            return await asyncio.gather(*map(self._ask, requests, times, strict=False))

    async def closed_loop(self, requests: Iterable[Request], callers: int) -> list[Reply]:
        """Each caller sends the next request as soon as it has an answer."""
        waiting = iter(requests)

        async def call() -> list[Reply]:
            return [await self._ask(request, self.now()) for request in waiting]

        async with self._http:
            return [*itertools.chain(*await asyncio.gather(*(call() for _ in range(callers))))]

    async def _ask(self, request: Request, due: float) -> Reply:
        await asyncio.sleep(due - self.now())
        reply = Reply(due=due, returning=request.returning, sent_late=self.now() - due)
        try:
            async with self._http.stream("POST", self._endpoint.url, json=_body(request)) as stream:
                if not stream.is_success:
                    await stream.aread()
                    reply.error = f"{stream.status_code}: {stream.text}"
                    return reply
                await self._read(stream, reply)
        except (httpx2.HTTPError, msgspec.DecodeError) as error:
            reply.error = repr(error)
            return reply
        if reply.answer_tokens != request.answer_tokens:
            reply.error = f"Got {reply.answer_tokens} of {request.answer_tokens} tokens."
        return reply

    async def _read(self, stream: httpx2.Response, reply: Reply) -> None:
        reply.pod = stream.headers.get("X-Keepwarm-Pod")
        if expected := stream.headers.get("X-Keepwarm-Expected-Cached-Tokens"):
            reply.expected_cached_tokens = int(expected)
        async for line in stream.aiter_lines():
            if not line.startswith("data: {"):
                continue
            chunk = msgspec.json.decode(line.removeprefix("data: "), type=_Chunk)
            if chunk.has_token:
                reply.last_token = self.now() - reply.due
                reply.first_token = reply.first_token or reply.last_token
            if usage := chunk.usage:
                reply.prompt_tokens = usage.prompt_tokens
                reply.answer_tokens = usage.completion_tokens
                if details := usage.prompt_tokens_details:
                    reply.cached_tokens = details.cached_tokens


def _body(request: Request) -> dict[str, object]:
    turns = zip(itertools.cycle(("user", "assistant")), request.turns)
    return {
        "model": SERVICE,
        "messages": [{"role": role, "content": text} for role, text in turns],
        "max_tokens": request.answer_tokens,
        "ignore_eos": True,
        "temperature": 0,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
