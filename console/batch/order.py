"""An order in which requests that begin alike are neighbours, found without a tokenizer."""

import zlib
from collections.abc import Mapping
from typing import Any

import msgspec

_PIECE_BYTES = 128  # about one block of tokens
# Requests that differ in the first three share nothing. Templates put the rest in about this order.
_WHOLE_FIELDS = ("model", "cache_salt", "chat_template_kwargs", "tools", "documents")
_TEXT_FIELDS = ("system", "instructions", "messages", "input", "prompt")


def prefix_key(body: Mapping[str, Any]) -> bytes:
    """A checksum of each whole piece of the prompt, so it is 32 times shorter.

    Keys share a prefix as far as their prompts do. Sorting them therefore walks the tree of
    prefixes, and a chat comes before the longer chats that continue it.
    """
    whole = msgspec.json.encode([body.get(field) for field in _WHOLE_FIELDS])
    text = _text([body.get(field) for field in _TEXT_FIELDS]).encode()
    starts = range(0, len(text) - _PIECE_BYTES + 1, _PIECE_BYTES)
    pieces = (whole, *(text[start : start + _PIECE_BYTES] for start in starts))
    return b"".join(zlib.crc32(piece).to_bytes(4) for piece in pieces)


def _text(value: object) -> str:
    """The same for a message however its keys are ordered, and for content whole or as parts."""
    match value:
        case str():
            return value
        case list():
            return "".join(map(_text, value))
        case dict():
            names = sorted(value.keys() - {"type"}, key=lambda name: (name != "role", name))
            return _text([value[name] for name in names])
        case None:
            return ""
    return f"{value} "
