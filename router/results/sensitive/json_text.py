"""Reads JSON as a model writes it: amid prose, in a code fence, or cut off."""

import bisect
import json
import re
from collections.abc import Iterable, Iterator

import msgspec

from router.results.sensitive.budget import Budget
from router.results.sensitive.spans import ANY_LABEL, MASKED, Span, replaced

DEEPEST = 3  # JSON in a string in JSON

_STRING = r'"(?P<string>(?:[^"\\]++|\\.?)*+)"?'
_STRINGS = re.compile(_STRING, re.DOTALL)
_TOKENS = re.compile(
    rf'{_STRING}(?P<key>\s*+:)?|(?P<open>[{{\[])|(?P<close>[}}\]])|(?P<bare>[^\s",:{{}}\[\]]+)',
    re.DOTALL,
)
_BARE_VALUE = re.compile(r'[^\n",}\]]*')
_ESCAPE = re.compile(
    r"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
    r'|u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|["\\/bfnrt])'
)


class Unescaped:
    """A text with its escapes read, and the way back to places in the original."""

    def __init__(self, original: str, budget: Budget) -> None:
        self._places: list[int] = []  # of each escape, in `text`
        self._lost = [0]  # characters, before each escape and after the last

        def read(escape: re.Match[str]) -> str:
            budget.spend()
            self._places.append(escape.start() - self._lost[-1])
            self._lost.append(self._lost[-1] + len(escape[0]) - 1)
            return msgspec.json.decode(f'"{escape[0]}"', type=str)

        self.text = _ESCAPE.sub(read, original)

    def original(self, span: Span) -> Span:
        start, end = (at + self._lost[bisect.bisect_left(self._places, at)] for at in span[:2])
        return Span(start, end, span.label)


def is_json(text: str) -> bool:
    """An object or an array, and nothing else."""
    try:
        return text.lstrip().startswith(("{", "[")) and json.loads(text, parse_int=str) is not None
    except ValueError, RecursionError:
        return False


def kept_valid(text: str, apart: list[Span], budget: Budget) -> Iterator[Span]:
    """Fits spans to JSON: they spare its punctuation, and take numbers and escapes whole."""
    ends = [span.end for span in apart]
    escapes = {
        inside: escape.span()
        for escape in _ESCAPE.finditer(text)
        for inside in range(escape.start() + 1, escape.end())
    }
    for token in _TOKENS.finditer(text):
        budget.spend()
        if token["open"] or token["close"]:
            continue
        first, last = token.span("bare" if token["bare"] else "string")
        place = bisect.bisect_right(ends, first)
        while place < len(apart) and apart[place].start < last and first < last:
            start, end, label = apart[place]
            if token["bare"]:
                yield Span(first, last, f'"{label}"')
                break
            start, end = max(start, first), min(end, last)
            yield Span(escapes.get(start, [start])[0], escapes.get(end, [end])[-1], label)
            place += 1


class Fields:
    def __init__(self, names: Iterable[str]) -> None:
        self._keys = re.compile(rf'"(?:{"|".join(map(_spellings, names))})"\s*+:\s*+', re.I)

    def masked(self, text: str, values: set[str], budget: Budget, depth: int = 0) -> str:
        """Adds the strings and numbers that it takes out to `values`."""
        spans, done = [], 0
        while key := self._keys.search(text, done):
            budget.spend()
            done, scalars = _value(text, key.end(), budget)
            if done > key.end() and not ANY_LABEL.fullmatch(text[key.end() : done].strip('"')):
                spans.append(Span(key.end(), done, f'"{MASKED}"'))
                values.update(scalars)
        text = replaced(text, spans)
        if depth == DEEPEST or not ('\\"' in text or "\\u0022" in text):
            return text

        def within(string: re.Match[str]) -> str:
            budget.spend()
            if "\\" not in string[0]:
                return string[0]
            inner = Unescaped(string["string"], budget).text
            masked = self.masked(inner, values, budget, depth + 1)
            return string[0] if masked == inner else json.dumps(masked, ensure_ascii=False)

        return _STRINGS.sub(within, text)


def _spellings(name: str) -> str:
    def ways(letter: str) -> str:
        escaped = "\\u" + letter.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
        short = "\\/" if letter == "/" else json.dumps(letter)[1:-1]
        return "|".join(map(re.escape, sorted({letter, escaped, short})))

    return "".join(f"(?:{ways(letter)})" for letter in name)


def _value(text: str, start: int, budget: Budget) -> tuple[int, list[str]]:
    """Where the value that begins at `start` ends, and the scalars in it."""
    if not text.startswith(('"', "{", "["), start):
        bare = match[0].rstrip() if (match := _BARE_VALUE.match(text, start)) else ""
        return start + len(bare), [bare]
    depth, scalars = 0, []
    for token in _TOKENS.finditer(text, start):
        budget.spend()
        depth += bool(token["open"]) - bool(token["close"])
        if token["bare"] or (token["string"] and not (token["key"] and depth)):
            scalars.append(token["bare"] or Unescaped(token["string"], budget).text)
        if depth == 0:
            return token.start("key") if token["key"] else token.end(), scalars
    return len(text), scalars
