"""Lays two wordings side by side, and finds what must be true for them to mean the same."""

import itertools
import re
from collections.abc import Iterable
from difflib import Match, SequenceMatcher
from typing import NamedTuple

from router.results.near.grammar import LOOSE_PREPOSITIONS, Kind
from router.results.near.wording import Term, Wording
from router.results.prose import HAN

_MOST_TERMS = 140  # more than prose of the greatest length has, and aligning is quadratic
_MOST_RUNS = 6  # of shared terms; it also bounds the work
_MOST_OTHER_TERMS = 4  # on each side
_LOOKS_ALIKE = 0.6

_HAN = re.compile(f"[{HAN}]")
_SPACE_BY_HAN = re.compile(f"(?<=[{HAN}]) | (?=[{HAN}])")
_INFLECTION = re.compile(r"(?:(\w)\1)?(?:ing|ied|ed|ie|ly|e|y)$")


class Bar(NamedTuple):
    """The least cosines for what differs."""

    exchanged: float  # between the terms alone
    exchanged_in_place: float  # with a neighbour on each side
    added: float  # between a term's neighbours with it and without it


_WORDS = Bar(0.85, 0.92, 0.96)
_CHARACTERS = Bar(0.85, 0.97, 0.98)  # one says less than a word, so moves a vector less


class Claim(NamedTuple):
    """Two phrases are at least this similar."""

    one: str
    other: str
    cosine: float


def claims(one: Wording, other: Wording) -> list[Claim] | None:
    """What is left for the embedder to confirm, or None if the wording rules a match out."""
    a, b = one.terms, other.terms
    if max(len(a), len(b)) > _MOST_TERMS:
        return None
    if not _ask_alike(one, other) or (runs := _shared_runs(a, b)) is None:
        return None
    if _changes_a_preposition(a, b, runs) or _exchanges_roles(a, b, runs):
        return None
    only_a = _gaps(len(a), ((run.a, run.size) for run in runs))
    only_b = _gaps(len(b), ((run.b, run.size) for run in runs))
    for terms, gaps in ((a, only_a), (b, only_b)):
        unshared = [term for gap in gaps for term in terms[gap]]
        if len(unshared) > _MOST_OTHER_TERMS or any(term.fixed for term in unshared):
            return None
    return _claims_for_gaps(a, only_a, b, only_b, runs)


def _claims_for_gaps(
    a: list[Term], only_a: list[slice], b: list[Term], only_b: list[slice], runs: list[Match]
) -> list[Claim] | None:
    found = []
    for x, y in itertools.product(only_a, only_b):
        if x in only_a and y in only_b and _are_in_one_place(x, y, runs):
            if _look_alike(a[x], b[y]) or not _play_one_role(a[x][0], b[y][0]):
                return None
            only_a.remove(x)
            only_b.remove(y)
            found += _exchanged(a, x, b, y)
    if only_a and only_b:  # they could be opposites, in different places
        return None
    for terms, gaps in ((a, only_a), (b, only_b)):
        found += [claim for gap in gaps for claim in _added(terms, gap)]
    return found


def _ask_alike(one: Wording, other: Wording) -> bool:
    a, b = one.grammar, other.grammar
    if a[Kind.QUESTION] != b[Kind.QUESTION] or a[Kind.TENSE] != b[Kind.TENSE]:
        return False
    ours, theirs = set(a[Kind.AUXILIARY]), set(b[Kind.AUXILIARY])
    if ours and theirs and ours.isdisjoint(theirs):
        return False
    # After a question word, a modal often goes unsaid.
    is_unsaid = bool(a[Kind.QUESTION]) and not (a[Kind.MODAL] and b[Kind.MODAL])
    return is_unsaid or a[Kind.MODAL] == b[Kind.MODAL]


def _shared_runs(a: list[Term], b: list[Term]) -> list[Match] | None:
    """Runs of terms that both have, wherever they stand, the longest being taken first."""
    keys_a: list[object] = [term.key for term in a]
    keys_b: list[object] = [term.key for term in b]
    runs: list[Match] = []
    while (run := SequenceMatcher(None, keys_a, keys_b, False).find_longest_match()).size:
        if len(runs) == _MOST_RUNS:
            return None
        runs.append(run)
        keys_a[run.a : run.a + run.size] = [0] * run.size
        keys_b[run.b : run.b + run.size] = [1] * run.size
    return sorted(runs) or None


def _changes_a_preposition(a: list[Term], b: list[Term], runs: list[Match]) -> bool:
    return not all(
        _play_one_role(a[run.a + step], b[run.b + step]) for run in runs for step in range(run.size)
    )


def _play_one_role(one: Term, other: Term) -> bool:
    prepositions = {one.preposition, other.preposition} - {""}
    return len(prepositions) < 2 or (
        prepositions <= LOOSE_PREPOSITIONS and not one.key[:1].isdigit()
    )


def _exchanges_roles(a: list[Term], b: list[Term], runs: list[Match]) -> bool:
    """A run may pass another only with the preposition or question word that gives it its role."""
    for first, second in itertools.combinations(runs, 2):
        if first.b < second.b:
            continue
        has_terms_between = first.a + first.size < second.a and second.b + second.size < first.b
        has_one_pivot = a[second.a].after & b[first.b].after
        if has_terms_between or has_one_pivot:
            return True
        if not any(_keeps_its_leader(a[run.a], b[run.b]) for run in (first, second)):
            return True
    return False


def _keeps_its_leader(one: Term, other: Term) -> bool:
    if one.preposition or other.preposition:
        return one.preposition == other.preposition
    return one.question == other.question != ""


def _gaps(length: int, runs: Iterable[tuple[int, int]]) -> list[slice]:
    edges = [0, *(edge for start, size in sorted(runs) for edge in (start, start + size)), length]
    pairs = zip(edges[::2], edges[1::2], strict=True)
    return [slice(start, stop) for start, stop in pairs if start < stop]


def _are_in_one_place(x: slice, y: slice, runs: list[Match]) -> bool:
    return any(
        (x.stop, y.stop) == (run.a, run.b)
        or (x.start, y.start) == (run.a + run.size, run.b + run.size)
        for run in runs
    )


def _look_alike(some: list[Term], others: list[Term]) -> bool:
    """Embedders take words that are spelt alike for synonyms, whatever their prefixes say."""
    return any(
        _INFLECTION.sub(r"\1", one.key) != _INFLECTION.sub(r"\1", other.key)
        and SequenceMatcher(None, one.key, other.key).ratio() >= _LOOKS_ALIKE
        for one, other in itertools.product(some, others)
    )


def _exchanged(a: list[Term], x: slice, b: list[Term], y: slice) -> list[Claim]:
    bar = _bar(a[x] + b[y])
    return [
        Claim(_say(a[x]), _say(b[y]), bar.exchanged),
        Claim(_say(a[_widened(x, 1)]), _say(b[_widened(y, 1)]), bar.exchanged_in_place),
    ]


def _added(terms: list[Term], gap: slice) -> list[Claim]:
    """Only the neighbours count, because a long text would drown the difference."""
    return [
        Claim(
            _say(terms[near]),
            _say(terms[near.start : gap.start] + terms[gap.stop : near.stop]),
            _bar(terms[gap]).added,
        )
        for near in (_widened(gap, 1), _widened(gap, 2))
    ]


def _widened(gap: slice, by: int) -> slice:
    return slice(max(0, gap.start - by), gap.stop + by)


def _bar(terms: list[Term]) -> Bar:
    return _CHARACTERS if _HAN.search(_say(terms)) else _WORDS


def _say(terms: list[Term]) -> str:
    return _SPACE_BY_HAN.sub("", " ".join(term.text for term in terms))
