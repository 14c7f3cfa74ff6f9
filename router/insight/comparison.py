"""What one prompt could reuse of another. It can take seconds, so it is for a thread."""

from typing import Any

import msgspec
import numpy as np

from router.insight.config import Cause, Comparison
from router.insight.differences import Difference, locate, shared_length
from router.insight.edits import has_tools_reordered, kind_of_edit
from router.insight.fingerprints import windows
from router.prompts.predictor import Form, Predictor
from router.rates import Rates

EXCERPT_CHARACTERS = 240
_PASSAGE_TOKENS = 16  # a shorter run that both prompts have is taken for chance
_FEW_TOKENS = 32
_TURN_FIELDS = (("messages",), ("input",))


class Side(msgspec.Struct, frozen=True):
    body: dict[str, Any]  # scrubbed
    text: str
    tokens: list[int]


def compare(
    first: Side, second: Side, predictor: Predictor, form: Form, rates: Rates | None
) -> Comparison:
    size, length = predictor.block_size, len(second.tokens)
    is_salted = first.body["cache_salt"] != second.body["cache_salt"]
    shared = 0 if is_salted else _shared_tokens(first.tokens, second.tokens)
    parting = 0 if is_salted else shared_length(first.text, second.text)
    # The engine always computes the last token.
    reusable = max(0, min(shared, length - 1)) // size * size
    stranded = _repeated_tokens(first.tokens[shared:], second.tokens[shared:])

    def render(body: bytes) -> str:
        return predictor.spell(form, msgspec.json.decode(body))[0]

    cause: Cause
    if is_salted:
        place, cause = "cache_salt", "salt"
    elif first.tokens == second.tokens:
        place, cause = "", "identical"
    else:
        bodies = msgspec.json.encode(first.body), msgspec.json.encode(second.body)
        difference = None if first.text == second.text else locate(*bodies, render)
        place = difference.place if difference else ""
        cause = _cause(first, second, parting, difference, shared, stranded, size)
    seconds = rates.computing(reusable, length) if rates else None
    return Comparison(
        first_tokens=len(first.tokens),
        second_tokens=length,
        shared_tokens=shared,
        block_size=size,
        reusable_tokens=reusable,
        stranded_tokens=stranded,
        computed_seconds=seconds,
        stranded_seconds=seconds and seconds * stranded / (length - reusable),
        before=first.text[max(0, parting - EXCERPT_CHARACTERS) : parting],
        first_after=first.text[parting : parting + EXCERPT_CHARACTERS],
        second_after=second.text[parting : parting + EXCERPT_CHARACTERS],
        place=place,
        cause=cause,
    )


def _cause(
    first: Side,
    second: Side,
    parting: int,
    difference: Difference | None,
    shared: int,
    stranded: int,
    block_size: int,
) -> Cause:
    # A template may end a prompt with a few tokens that it drops once the answer is there.
    adds_turns = difference and difference.path in _TURN_FIELDS and _has_grown(difference)
    if parting == len(first.text) < len(second.text) or (
        adds_turns and len(first.tokens) - shared < _FEW_TOKENS
    ):
        return "continues"
    if (
        difference
        and difference.path[0] == "tools"
        and has_tools_reordered(first.body, second.body)
    ):
        return "tool_order"
    if stranded >= max(_FEW_TOKENS, min(block_size, shared)):
        return kind_of_edit(first.text, second.text, parting, difference)
    shorter = min(len(first.tokens), len(second.tokens))
    return "ending" if shared >= min(max(block_size, 2 * _FEW_TOKENS), shorter / 2) else "unrelated"


def _has_grown(difference: Difference) -> bool:
    first, second = difference.first, difference.second
    return type(first) is type(second) is list and len(first) < len(second)


def _shared_tokens(first: list[int], second: list[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(first), len(second)))


def _repeated_tokens(first: list[int], second: list[int]) -> int:
    """Those of `second` that lie in a passage which `first` has too."""
    known = np.isin(windows(second, _PASSAGE_TOKENS), windows(first, _PASSAGE_TOKENS))
    starts = np.flatnonzero(known)
    if not len(starts):
        return 0
    return int(np.minimum(np.diff(starts), _PASSAGE_TOKENS).sum()) + _PASSAGE_TOKENS
