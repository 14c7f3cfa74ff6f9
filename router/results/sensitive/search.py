"""Masks what is declared in the texts of one reply."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import re2

from router.results.config import SensitiveKind
from router.results.sensitive.budget import Budget
from router.results.sensitive.json_text import DEEPEST, Fields, Unescaped, is_json, kept_valid
from router.results.sensitive.kinds import find_kinds, narrowed
from router.results.sensitive.spans import Span, labels_in, merged, replaced

_TOO_COMMON = ("true", "false", "null")
_SHORT_VALUE = 6  # a shorter one is repeated only where it is a whole word or number


@dataclass
class Search:
    kinds: frozenset[SensitiveKind]
    patterns: list[re2._Regexp]
    fields: Fields | None
    budget: Budget
    values: set[str] = field(default_factory=set)  # that declared fields have had so far

    def masked(self, text: str) -> str:
        """One round. Its labels can make new matches, and `values` can grow, so repeat it."""
        if self.fields:
            text = self.fields.masked(text, self.values, self.budget)
        if not (found := list(self._find(text))):
            return text
        # A match within a label leaves the label as it is.
        spans = merged([*labels_in(text), *found])
        if is_json(text):
            spans = merged(kept_valid(text, spans, self.budget))
        return replaced(text, spans)

    def _find(self, text: str, depth: int = 0) -> Iterator[Span]:
        narrow = narrowed(text)
        for spelling in dict.fromkeys((text, narrow)):
            yield from self._matches(spelling)
            yield from self._repeats(spelling)
        unescaped = Unescaped(text, self.budget) if "\\" in text and depth < DEEPEST else None
        if unescaped and unescaped.text != text:
            yield from map(unescaped.original, self._find(unescaped.text, depth + 1))
        else:  # only now, or the n of a \n would begin an address
            yield from find_kinds(self.kinds, narrow, self.budget)

    def _matches(self, text: str) -> Iterator[Span]:
        for pattern in self.patterns:
            self.budget.spend(len(text) * pattern.programsize)
            for match in pattern.finditer(text.encode(errors="replace").decode()):
                start, end = match.span()
                # To settle each match, RE2 may read all the rest of the text.
                self.budget.spend((len(text) - end) * pattern.programsize)
                if end > start:
                    yield Span(start, end)

    def _repeats(self, text: str) -> Iterator[Span]:
        for value in self.values:
            self.budget.spend(len(text))
            if len(value.strip()) < 2 or value in _TOO_COMMON:
                continue
            end = 0
            while (start := text.find(value, end)) >= 0:
                self.budget.spend()
                end = start + len(value)
                if len(value) >= _SHORT_VALUE or not (_joins(text, start) or _joins(text, end)):
                    yield Span(start, end)


def _joins(text: str, place: int) -> bool:
    pair = text[max(0, place - 1) : place + 1]
    return len(pair) == 2 and pair.isascii() and pair.isalnum()
