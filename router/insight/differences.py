"""Finds the place in two requests that makes their rendered prompts part.

A template leaves fields out and orders the rest as it likes, so the place is found by trying: the
second request is made like the first, one difference after another, until the parting moves.
"""

import bisect
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from router.prompts.predictor import UNPREDICTABLE

Path = tuple[str | int, ...]

_MOST_DIFFERENCES = 10_000


class Difference(msgspec.Struct, frozen=True):
    path: Path
    first: Any
    second: Any

    @property
    def place(self) -> str:
        path = self.path
        if type(self.first) is type(self.second) is list:  # one of them goes on
            path += (min(len(self.first), len(self.second)),)
        steps = (f"[{step}]" if type(step) is int else f".{step}" for step in path)
        return "".join(steps).removeprefix(".")


def shared_length(first: str, second: str) -> int:
    lengths = range(1, min(len(first), len(second)) + 1)
    return bisect.bisect(lengths, False, key=lambda n: not first.startswith(second[:n]))


def locate(first: bytes, second: bytes, render: Callable[[bytes], str]) -> Difference | None:
    """Takes the bodies as JSON, since a template can change the values that it is given."""
    goal = render(first)
    parting = shared_length(goal, render(second))
    try:
        found = _differences(msgspec.json.decode(first), msgspec.json.decode(second), ())
        differences = [each for each in itertools.islice(found, _MOST_DIFFERENCES) if each.path]
    except RecursionError:
        return None

    def moves(last: int) -> bool:
        body = msgspec.json.decode(second)
        for difference in differences[: last + 1]:
            _undo(difference, body)
        try:
            text = render(msgspec.json.encode(body))
        except UNPREDICTABLE:
            return False
        return text == goal or shared_length(goal, text) > parting

    at = bisect.bisect(range(len(differences)), False, key=moves)
    return differences[at] if at < len(differences) else None


def _differences(first: Any, second: Any, path: Path) -> Iterator[Difference]:
    """A container's own difference, of length or of order, follows those inside it."""
    if type(first) is type(second) is dict:
        for key in first | second:
            yield from _differences(
                first.get(key, msgspec.UNSET), second.get(key, msgspec.UNSET), (*path, key)
            )
        differs = list(first) != list(second)
    elif type(first) is type(second) is list:
        for at, (one, other) in enumerate(zip(first, second, strict=False)):
            yield from _differences(one, other, (*path, at))
        differs = len(first) != len(second)
    else:
        differs = type(first) is not type(second) or first != second
    if differs:
        yield Difference(path, first, second)


def _undo(difference: Difference, body: Any) -> None:
    *way, last = difference.path
    for step in way:
        body = body[step]
    if difference.first is msgspec.UNSET:
        del body[last]
    else:
        body[last] = difference.first
