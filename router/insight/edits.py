"""Names the kind of edit at which two prompts part."""

import re
from typing import Any

import msgspec

from router.insight.config import Cause
from router.insight.differences import Difference

_AROUND = 80  # characters on either side of the parting
_SAME_AFTER_SPACE = 16
_MOST_JSON_CHARACTERS = 2**20

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t(?:ember)?)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TIME = re.compile(
    "|".join(
        (
            r"\d{4}[-/.]\d\d?[-/.]\d\d?",
            r"\d\d?[-/.]\d\d?[-/.]\d{4}",
            r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?",
            r"\b(?:19|20)\d{6}T\d{4,6}",
            r"\b[12]\d{9}(?:\d{3}|\.\d+)?\b",  # Unix time
            rf"\b{_MONTH} (?:\d{{4}}|{_DAY}(?:,? \d{{4}})?)",
            rf"\b{_DAY} {_MONTH}(?:,? \d{{4}})?",
            r"\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b",
            r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?=\d|[A-Z][a-z]{2} )",
            r"(?:\d+ ?[年月日号时点分秒] ?)+|(?:星期|周)[一二三四五六日天]",
        )
    ),
    re.ASCII,
)
_IDENTIFIER = re.compile(r"(?=[\w-]*\d)[\w-]{6,}", re.ASCII)


def has_tools_reordered(first: dict[str, Any], second: dict[str, Any]) -> bool:
    one, other = (body.get("tools") for body in (first, second))
    if not (isinstance(one, list) and isinstance(other, list)) or one == other:
        return False
    return sorted(map(_canonical, one)) == sorted(map(_canonical, other))


def kind_of_edit(first: str, second: str, parting: int, difference: Difference | None) -> Cause:
    """`first` and `second` are the rendered prompts."""
    start = max(0, parting - _AROUND)
    excerpts = first[start : parting + _AROUND], second[start : parting + _AROUND]
    at = parting - start
    if _is_respaced(*(excerpt[at:] for excerpt in excerpts)):
        return "whitespace"
    if difference and _is_reordered(difference.first, difference.second):
        return "key_order"
    if _lies_in(_TIME, excerpts, at):
        return "timestamp"
    if difference and difference.path[0] == "tools":
        return "tools"
    return "identifier" if _lies_in(_IDENTIFIER, excerpts, at) else "early_edit"


def _canonical(value: object) -> bytes:
    return msgspec.json.encode(value, order="sorted")


def _is_respaced(first: str, second: str) -> bool:
    if not (first[:1].isspace() or second[:1].isspace()):
        return False
    one, other = ("".join(text.split())[:_SAME_AFTER_SPACE] for text in (first, second))
    return one == other


def _is_reordered(first: object, second: object) -> bool:
    """Whether they are the same JSON, given as values or as text."""
    if not (isinstance(first, str) and isinstance(second, str)):
        return isinstance(first, dict) and first == second
    if len(first) + len(second) > _MOST_JSON_CHARACTERS:
        return False
    try:
        return _canonical(msgspec.json.decode(first)) == _canonical(msgspec.json.decode(second))
    except ValueError, RecursionError:
        return False


def _lies_in(pattern: re.Pattern[str], excerpts: tuple[str, str], at: int) -> bool:
    """In one of the two, the match may end just there: "May 1" parts from "May 12" after it."""
    ends = [
        max((m.end() for m in pattern.finditer(text) if m.start() <= at), default=-1)
        for text in excerpts
    ]
    return min(ends) >= at and max(ends) > at
