"""One turn of a chat with a service, as events that say how it was served."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Generator, Mapping
from typing import Any, NamedTuple

import msgspec

from deployments.errors import Conflict
from deployments.models import Service
from deployments.prompts import serving
from router.client import RouterClient, RouterUnreachable
from router.insight.config import TRIAL_TENANT_PREFIX

USUAL_TOKENS, MOST_TOKENS = 256, 32768  # of an answer
_SILENT_SECONDS = 0.25
_CUT_SHORT = "The answer broke off. See the pod's log."


class Event(NamedTuple):
    name: str
    data: dict[str, Any]


def why_not(service: Service) -> str:
    """Empty if the model can chat."""
    if reason := serving.why_no_prompts(service):
        return reason
    return "" if service.model.chats else "This model has no chat template. It continues a text."


def tenant_of(user_name: str) -> str:
    return TRIAL_TENANT_PREFIX + user_name


def turn(service: Service, user_name: str, chat: Mapping[str, Any]) -> Generator[Event | None]:
    """Ends with `done` or `error`. Closing it aborts the engine's request.

    It yields None while nothing happens, so that the caller can find out if its reader has left.
    """
    if reason := why_not(service):
        raise Conflict(reason)
    body = msgspec.json.encode({**chat, "stream": True, "stream_options": {"include_usage": True}})
    return _events(serving.require_routers(service)[0], tenant_of(user_name), body)


def _events(router: RouterClient, tenant: str, body: bytes) -> Generator[Event | None]:
    # A loop of its own, since only a task can be cancelled in the middle of a read.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        heard: asyncio.Queue[Event] = asyncio.Queue()
        asking = runner.get_loop().create_task(_ask(router, tenant, body, heard.put_nowait))
        while not (asking.done() and heard.empty()):
            yield runner.run(_next(heard)) if heard.empty() else heard.get_nowait()
        asking.result()


async def _next(heard: asyncio.Queue[Event]) -> Event | None:
    try:
        async with asyncio.timeout(_SILENT_SECONDS):
            return await heard.get()
    except TimeoutError:
        return None


async def _ask(
    router: RouterClient, tenant: str, body: bytes, tell: Callable[[Event], None]
) -> None:
    answer = _Answer(tell)
    try:
        async with router.trial(tenant, body) as trial:
            if trial.choice:
                tell(Event("choice", msgspec.to_builtins(trial.choice)))
            if trial.status == 200:
                async for chunk in _chunks(trial.chunks):
                    answer.take(chunk)
            else:
                answer.take(msgspec.json.decode(b"".join([data async for data in trial.chunks])))
    except RouterUnreachable:
        answer.problem = serving.NO_ANSWER
    except msgspec.DecodeError:
        answer.problem = _CUT_SHORT
    tell(answer.ending())


async def _chunks(stream: AsyncIterator[bytes]) -> AsyncIterator[dict[str, Any]]:
    rest = b""
    async for data in stream:
        *lines, rest = (rest + data).split(b"\n")
        for line in lines:
            if line.startswith(b"data: {"):
                yield msgspec.json.decode(line.removeprefix(b"data: "))


class _Answer:
    def __init__(self, tell: Callable[[Event], None]) -> None:
        self.problem = ""
        self._tell = tell
        self._asked_at = time.perf_counter()
        self._has_begun = False
        self._finish_reason = ""
        self._usage: dict[str, Any] = {}

    def take(self, chunk: dict[str, Any]) -> None:
        if error := chunk.get("error"):
            self.problem = error["message"]
        self._usage = chunk.get("usage") or self._usage
        for choice in chunk.get("choices", ()):
            delta = choice["delta"]
            said = {"reasoning": delta.get("reasoning"), "text": delta.get("content")}
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            if not self._has_begun and (self._finish_reason or any(said.values())):
                self._has_begun = True
                self._tell(Event("first_token", {"seconds": self._seconds()}))
            for name, text in said.items():
                if text:
                    self._tell(Event(name, {"text": text}))

    def ending(self) -> Event:
        if self.problem or not (self._finish_reason and self._usage):
            return Event("error", {"detail": self.problem or _CUT_SHORT})
        details = self._usage.get("prompt_tokens_details") or {}
        figures = {
            "finish_reason": self._finish_reason,
            "seconds": self._seconds(),
            "prompt_tokens": self._usage["prompt_tokens"],
            "cached_tokens": details.get("cached_tokens") or 0,
            "answer_tokens": self._usage["completion_tokens"],
        }
        return Event("done", figures)

    def _seconds(self) -> float:
        return round(time.perf_counter() - self._asked_at, 4)
