"""Finds out when a pod and the router disagree, which would otherwise only look like bad luck."""

import time

import msgspec

from router.prompts.predictor import UNPREDICTABLE, Predictor
from router.upstream import Upstream

ARRIVAL_SECONDS = 3
MISSES_IN_A_ROW = 3

_TEXT = "Keep 1234567 tokens warm:\n\n\tdon't  stop, naïve CamelCase 你好，世界 🙂 "
_CHAT = [
    {"role": "user", "content": _TEXT},
    {"role": "assistant", "content": "Yes."},
    {"role": "user", "content": "Why?"},
]


class _Tokens(msgspec.Struct):
    tokens: list[int]


async def compare_tokens(upstream: Upstream, predictor: Predictor) -> str | None:
    """Has both sides tokenise the same samples, and names the part that differs."""

    async def by_engine(**request: object) -> list[int] | None:
        status, reply = await upstream.fetch("POST", "/tokenize", msgspec.json.encode(request))
        return msgspec.json.decode(reply, type=_Tokens).tokens if status == 200 else None

    tokens = await by_engine(prompt=_TEXT, add_special_tokens=False)
    if tokens and tokens != predictor.encode(_TEXT):
        return "its tokenizer gives other tokens than the one that it handed to the router"
    if tokens := await by_engine(messages=_CHAT):
        try:
            text, _ = predictor.template.render({"messages": _CHAT})
        except UNPREDICTABLE as error:
            return f"the router cannot render its chat template ({error})"
        if tokens != predictor.encode(text):
            return "it renders its chat template differently from the router"
    return None


class Arrivals:
    """Samples of blocks that a pod has just computed, each of which should reach the index."""

    def __init__(self) -> None:
        self._deadlines: dict[bytes, float] = {}
        self._misses = 0

    @property
    def failing(self) -> bool:
        return self._misses >= MISSES_IN_A_ROW

    def expect(self, block: bytes) -> None:
        if len(self._deadlines) < MISSES_IN_A_ROW:
            self._deadlines.setdefault(block, time.monotonic() + ARRIVAL_SECONDS)

    def expected(self) -> list[bytes]:
        return list(self._deadlines)

    def observe(self, block: bytes, *, held: bool) -> None:
        if held or time.monotonic() > self._deadlines[block]:
            del self._deadlines[block]
            self._misses = 0 if held else self._misses + 1

    def excuse(self) -> None:
        self._deadlines.clear()
