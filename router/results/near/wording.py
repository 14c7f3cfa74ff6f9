"""Reads a request as the terms that carry its meaning, and the grammar around them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from router.results.near.grammar import CLOSED, PLAINER, Kind
from router.results.prose import HAN, LITERAL

_PLAINER = [(re.compile(pattern, re.IGNORECASE), plain) for pattern, plain in PLAINER]
_PHRASES = sorted((w for w in CLOSED if " " in w or not w.isascii()), key=len, reverse=True)
_LETTER = rf"[^\W{HAN}]"
_TOKEN = re.compile(
    "|".join(rf"{phrase}\b" if phrase.isascii() else phrase for phrase in _PHRASES)
    + rf"|(?:(?<!{_LETTER})\.)?{_LETTER}+(?:(?:\.|(?<=\d)[,:](?=\d)){_LETTER}+)*"
    + r"|(?<=\d)!|(?<![a-z])-|-(?![a-z])|[^\s,.?!:;'，。？！：；、…～-]",
    re.IGNORECASE,
)
_END_OF_CLAUSE = re.compile(r"[的了吗呢啊\s]*(?:[,.?!;，。？！；]|$)")
# What follows a colon or the first line is the material that the request is about.
_MATERIAL = re.compile(r"(?:：|:(?![\d/])|\n)\s*")
_PLURAL = re.compile(r"(?<=..[^sui])s$")
_VOWEL = re.compile("[aeiouy]")


@dataclass(frozen=True, slots=True)
class Term:
    key: str  # the same for words that are surely the same
    text: str
    fixed: bool
    after: frozenset[str]  # the function words since the last term
    preposition: str
    question: str


@dataclass(frozen=True, slots=True)
class Wording:
    terms: list[Term]
    grammar: dict[Kind, list[str]]  # each once, in the order of their first use


def read(text: str) -> Wording:
    terms = []
    grammar: dict[Kind, list[str]] = {kind: [] for kind in Kind}
    after: list[tuple[Kind, str]] = []
    for kind, key, word in _words(text):
        if kind in (Kind.WORD, Kind.FIXED):
            last = dict(after)
            leaders = last.get(Kind.PREPOSITION, ""), last.get(Kind.QUESTION, "")
            function_words = frozenset(key for _, key in after)
            terms.append(Term(key, word, kind is Kind.FIXED, function_words, *leaders))
            after = []
        else:
            after.append((kind, key))
            if key not in grammar[kind]:
                grammar[kind].append(key)
    return Wording(terms, grammar)


def _words(text: str) -> Iterator[tuple[Kind, str, str]]:
    request, *material = _MATERIAL.split(text.strip(), maxsplit=1)
    for number, part in enumerate(LITERAL.split(request)):
        if number % 2:
            yield Kind.FIXED, part.strip("\"'“”‘’「」『』《》"), part
            continue
        prose = part.replace("’", "'").replace("（", "(").replace("）", ")")
        for pattern, plain in _PLAINER:
            prose = pattern.sub(plain, prose)
        for token in _TOKEN.finditer(prose):
            before = prose[: token.start()].rstrip()
            kind, key = _classify(token[0], before[-1] in ".?!" if before else not number)
            if kind is Kind.PREPOSITION and _END_OF_CLAUSE.match(prose, token.end()):
                kind = Kind.FIXED  # a verb or part of one, as in "log in"
            yield kind, key, token[0]
    for rest in material:
        yield Kind.FIXED, rest, rest


def _classify(word: str, opens_sentence: bool) -> tuple[Kind, str]:
    lower = word.lower()
    has_inner_capital = word[1:] != lower[1:]
    is_name = has_inner_capital or (word != lower and not opens_sentence)
    if is_name and word != "I" and len(word) <= (3 if has_inner_capital else 1):
        return Kind.FIXED, word  # US, mW, plan A
    if lower in CLOSED:
        return CLOSED[lower]
    if not word.isalpha() or (len(word) == 1 and word.isascii()):
        return Kind.FIXED, word
    if is_name or (lower.isascii() and not _VOWEL.search(lower)):
        return Kind.FIXED, word if has_inner_capital else lower  # Windows, MBps, https
    return Kind.WORD, _PLURAL.sub("", lower)
