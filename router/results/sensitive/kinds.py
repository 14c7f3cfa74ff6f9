"""Finds e-mail addresses and phone, bank card and Chinese ID numbers.

Every repetition that can fail is bounded, so the time is linear. No pattern uses \\b, for which a
Chinese character is part of the word.
"""

import re
from collections.abc import Collection, Iterator

from router.results.config import SensitiveKind
from router.results.sensitive.budget import Budget
from router.results.sensitive.spans import LABELS, Span

_NARROW = {
    **{chr(ord(narrow) + 0xFEE0): narrow for narrow in "()+-.@_"},
    **{chr(code + 0xFEE0): chr(code) for code in range(128) if chr(code).isalnum()},
    **dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000", " "),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
}
_WIDE = re.compile(f"[{''.join(_NARROW)}]")

_LETTERS = "A-Za-z\u00c0-\u024f"
_DOMAIN = re.compile(rf"@(?:[{_LETTERS}0-9-]{{1,63}}+\.){{1,8}}[A-Za-z]{{2,24}}")
_MAILBOX_BACKWARDS = re.compile(rf"[{_LETTERS}0-9._%+'-]*[{_LETTERS}0-9_]|\w+")
_LONGEST_MAILBOX = 64

# Where numbers can be. A long stretch comes in parts, since a search holds the interpreter.
_PART = 2048
_FIGURES = re.compile(rf"[0-9+(](?:[ ().+-]{{0,2}}+[0-9]){{8,{_PART}}}")
_LONGEST_NUMBER = 64


def _number(pattern: str) -> re.Pattern[str]:
    """Matches may overlap, and are never part of a longer number or of a decimal fraction."""
    return re.compile(rf"(?<!\d)(?<!\d\.)(?=((?:{pattern}))(?!\.?\d))", re.ASCII | re.VERBOSE)


_NUMBERS: dict[SensitiveKind, re.Pattern[str]] = {
    # The check digit is not tested: with a slip in it, the number still gives a birthplace and day.
    "chinese_id": _number(r"""
        (?:1[1-5]|2[1-3]|3[1-7]|4[1-6]|5[0-4]|6[1-5]|71|8[1-3]) \d{4} [ -]?
        (?:19|20)\d\d [ -]? (?:0[1-9]|1[0-2]) (?:0[1-9]|[12]\d|3[01]) [ -]? \d{3}[\dXx]
    """),
    # No card begins as a timestamp does, with 1 or 20.
    "bank_card": _number(r"""
        (?=2[2-7]|[3-689])
        (?: \d{15,19} | 3\d{13} | 4\d{12}
          | \d{4} (?:[ -]\d{4}){2} [ -] (?: \d{4}[ -]\d{1,3} | \d{1,7} )
          | \d{4} [ -] \d{6} [ -] \d{4,5}
          | \d{6} [ -] \d{13} )
    """),
    "phone": _number(r"""
        (?: (?:00)?86[ -]? | \(\+?86\)[ ]? )? 1[3-9]\d [ .-]? \d{4} [ .-]? \d{4}  # Chinese mobile
      | (?: \(0\d{2,3}\) | 0(?:10|2\d|[3-9]\d\d) ) [ -]? [1-9]\d{2,3} [ -]? \d{4}  # and landline
      | (?: \+ (?!\d{1,15}\.\d{1,15}(?!\.?\d)) | \(\+ | 00(?=\d{1,3}[ -]) )  # international
        [1-9] (?:[ .()-]{0,2}\d){8,14}
      | (?:1[ .-]?)? (?: \(\d{3}\)[ -]? | [2-9]\d\d[ .-] | \d{3}- ) \d{3} [ .-] \d{4}  # American
    """),
}
# A numbered list with no space after its numbers, as in Chinese. Each follows a line break or a
# character that is not ASCII.
_FIRST_ITEM, _SECOND_ITEM, _LIST_MARKER = (
    re.compile(rf"(?<![ -~])({number})\.") for number in ("1", "2", "[1-9][0-9]?")
)
_SEPARATOR = re.compile("[ -]")
_DOUBLED = str.maketrans("0123456789", "0246813579")


def narrowed(text: str) -> str:
    """With ASCII for full-width forms and odd spaces and dashes, each in the same place."""
    return text if text.isascii() else _WIDE.sub(lambda wide: _NARROW[wide[0]], text)


def find_kinds(kinds: Collection[SensitiveKind], text: str, budget: Budget) -> Iterator[Span]:
    """`text` is narrowed."""
    if "email" in kinds:
        yield from _addresses(text, budget)
    numbers = [(kind, pattern) for kind, pattern in _NUMBERS.items() if kind in kinds]
    if numbers and _FIRST_ITEM.search(text) and _SECOND_ITEM.search(text):
        text = _LIST_MARKER.sub(r"\1、", text)  # or an item would pass for a decimal fraction
    for figures in _FIGURES.finditer(text) if numbers else ():
        start, end = figures.span()
        # Far enough to see how a number ends, also if it runs on into the next part.
        beyond = end + (_LONGEST_NUMBER if end - start > _PART else len("X.0"))
        for kind, pattern in numbers:
            budget.spend(end - start)
            for number in pattern.finditer(text, start, beyond):
                if number.start() >= end:
                    break
                budget.spend()
                if length := _card_length(number[1]) if kind == "bank_card" else len(number[1]):
                    yield Span(number.start(), number.start() + length, LABELS[kind])


def _addresses(text: str, budget: Budget) -> Iterator[Span]:
    for domain in _DOMAIN.finditer(text):
        budget.spend()
        at = domain.start()
        if mailbox := _MAILBOX_BACKWARDS.match(text[max(0, at - _LONGEST_MAILBOX) : at][::-1]):
            yield Span(at - mailbox.end(), domain.end(), LABELS["email"])


def _card_length(number: str) -> int:
    """How much of it is a card. A short fifth group may be a security code or a month."""
    groups = _SEPARATOR.split(number)
    if _passes_luhn("".join(groups)):
        return len(number)
    if len(groups) == 5 and _passes_luhn("".join(groups[:4])):
        return len(number) - len(groups[4]) - 1
    return 0


def _passes_luhn(digits: str) -> bool:
    return sum(map(int, digits[::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0
