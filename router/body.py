"""Reads a request's JSON, unless it would take far more memory or stack than its size says."""

import gc
from typing import Any

import msgspec

from router.errors import Refusal

MOST_LEVELS = 128
MOST_MESSAGES = 100_000
# Counted inside strings too, since tool calls hold JSON that is parsed in its turn. Three bytes of
# a body can make an object of 200.
MOST_BRACKETS = 500_000
MOST_SEPARATORS = 2_000_000

_NOT_PUNCTUATION = bytes(set(range(256)).difference(b"[{,:"))
_TOO_DEEP = f"The request is nested too deeply. It must be {MOST_LEVELS} levels deep at most."

_decode = msgspec.json.Decoder(dict[str, Any]).decode


def decoded(raw: bytes) -> dict[str, Any]:
    if len(raw) > MOST_BRACKETS:
        _check_punctuation(raw.translate(None, _NOT_PUNCTUATION))
    try:
        body = _decode(raw)
    except RecursionError:
        raise Refusal(400, _TOO_DEEP) from None
    except ValueError as error:
        raise Refusal(400, f"The body must be a JSON object: {error}") from error
    _check_depth(body)
    if len(raw) > MOST_MESSAGES:
        _check_messages(body)
    return body


def _check_punctuation(marks: bytes) -> None:
    brackets = marks.count(b"[") + marks.count(b"{")
    for count, most, kind in (
        (brackets, MOST_BRACKETS, "opening brackets"),
        (len(marks) - brackets, MOST_SEPARATORS, "commas and colons"),
    ):
        if count > most:
            raise Refusal(413, f"The request has {count:,} {kind}, and the most is {most:,}.")


def _check_depth(body: dict[str, Any]) -> None:
    level = gc.get_referents(body)  # a container's values, for a whole level in one call
    for _ in range(MOST_LEVELS):
        if not (level := gc.get_referents(*level)):
            return
    raise Refusal(400, _TOO_DEEP)


def _check_messages(body: dict[str, Any]) -> None:
    for field in ("messages", "input"):
        items = body.get(field)
        # `input` can also be one prompt, as tokens.
        if type(items) is list and len(items) > MOST_MESSAGES and type(items[0]) is not int:
            most = f"the most is {MOST_MESSAGES:,}"
            raise Refusal(413, f"The request has {len(items):,} items in {field}, and {most}.")
