"""Which prompts an engine's next step computes: the one with the least left, and none starves."""

from collections.abc import Mapping

# A prompt is passed by at most this many times the tokens that it still needs.
AGING = 10


class PrefillOrder:
    def __init__(self, step_tokens: int) -> None:
        self._step_tokens = step_tokens
        self._passed: dict[str, int] = {}  # the tokens of the steps that each has sat out

    def choose(self, left: Mapping[str, int], *, newcomer: bool) -> set[str]:
        """`left` has the tokens that each running prompt still needs.

        While a `newcomer` is being looked up or loaded, nothing long goes on: it may need only a
        few tokens, and would sit out a whole step at each stage.
        """
        ranks = {name: AGING * tokens - self._passed.get(name, 0) for name, tokens in left.items()}
        room = self._step_tokens
        chosen: set[str] = set()
        for name in sorted(left, key=ranks.__getitem__):
            gives_way = chosen or (newcomer and ranks[name] > 0)
            if left[name] <= room or not gives_way:
                chosen.add(name)
                room -= left[name]
        self._passed = {
            name: self._passed.get(name, 0) + (0 if name in chosen else self._step_tokens)
            for name in left
        }
        return chosen
