"""How a client wants its answer, which is no part of what the answer is."""

from typing import Any, Protocol, Self

import msgspec

Reply = dict[str, Any]


class Manner(msgspec.Struct, frozen=True, gc=False):
    streamed: bool = False
    final_usage: bool = False
    running_usage: bool = False  # in every chunk

    @classmethod
    def of(cls, body: dict[str, Any]) -> Self | None:
        """None if the engine would refuse it, or read it in some way of its own."""
        stream, options = body.get("stream"), body.get("stream_options")
        if stream is None or stream is False:
            return None if options else cls()
        options = {} if options is None else options
        if stream is not True or type(options) is not dict:
            return None
        if any(type(value) not in (bool, type(None)) for value in options.values()):
            return None
        final = bool(options.get("include_usage"))
        return cls(True, final, final and bool(options.get("continuous_usage_stats")))


class Fold(Protocol):
    """Gathers one stream. Both methods raise ValueError if it is not that of a whole answer."""

    def add(self, data: bytes) -> bool:
        """Takes an event's data, and says whether only those who ask for usage are sent it."""

    def whole(self) -> Reply: ...
