"""Stretches of a text, and the labels that replace them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from router.results.config import SensitiveKind

MASKED = "[masked]"
LABELS: dict[SensitiveKind, str] = {
    "email": "[email]",
    "phone": "[phone]",
    "bank_card": "[bank card]",
    "chinese_id": "[ID number]",
}
ANY_LABEL = re.compile("|".join(map(re.escape, [MASKED, *LABELS.values()])))


class Span(NamedTuple):
    start: int
    end: int
    label: str = MASKED


def labels_in(text: str) -> Iterator[Span]:
    return (Span(*label.span(), label[0]) for label in ANY_LABEL.finditer(text))


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order and apart. Spans that overlap take the label of the first, longest one."""
    apart: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not apart or span.start >= apart[-1].end:
            apart.append(span)
        elif span.end > apart[-1].end:
            apart[-1] = apart[-1]._replace(end=span.end)
    return apart


def replaced(text: str, apart: Iterable[Span]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end, label in apart:
        pieces += text[done:start], label
        done = end
    return "".join(pieces) + text[done:]
