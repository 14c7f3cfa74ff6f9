"""Which prompts an engine's next step computes: the one with the least left, and none starves."""

from collections.abc import Mapping

# A prompt is passed by at most this many times the tokens that it still needs.
AGING = 10
# A step of a few tokens still reads all the weights, which takes about this share of a full one.
_LEAST_STEP = 1 / 8


class PrefillOrder:
    def __init__(self, step_tokens: int) -> None:
        self._step_tokens = step_tokens
        self._passed: dict[str, float] = {}  # the tokens of the steps that each has sat out
        self._paused: set[str] = set()

    def pause(self, left: Mapping[str, int], *, hurry: bool) -> set[str]:
        """Those that sit the next step out, by the tokens that each running prompt still needs.

        In a `hurry` the step should be short, so a long prompt goes on only if it is overdue.
        """
        self._passed = {name: self._passed.get(name, 0) for name in left}
        ranks = {name: AGING * tokens - self._passed[name] for name, tokens in left.items()}
        room = self._step_tokens
        self._paused = set()
        for name in sorted(left, key=ranks.__getitem__):
            gives_way = room < self._step_tokens or (hurry and ranks[name] > 0)
            if gives_way and left[name] > room:
                self._paused.add(name)
            else:
                room -= left[name]
        return self._paused

    def record_step(self, tokens: int) -> None:
        for name in self._paused:
            self._passed[name] += max(tokens, self._step_tokens * _LEAST_STEP)
