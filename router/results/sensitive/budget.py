"""Bounds the processor time that one reply's search may take."""

import time

_SECONDS = 0.1
_SECONDS_A_CHARACTER = 1e-6
# A step is one instruction of a pattern on one character, at RE2's slowest.
_STEPS_A_TURN = 1000  # of a loop in Python
_STEPS_BETWEEN_LOOKS = 2**22  # so an ordinary reply's fate never depends on the clock
_MOST_STEPS_AT_ONCE = 2**28  # since a search cannot be interrupted


class OverBudgetError(Exception):
    """The search was given up, so the text must be taken to be sensitive."""


class Budget:
    def __init__(self, characters: int) -> None:
        self._deadline = time.thread_time() + _SECONDS + characters * _SECONDS_A_CHARACTER
        self._steps = 0

    def spend(self, steps: int = 0) -> None:
        """Call it in each turn of a loop, with the most that the turn's search could take."""
        self._steps += steps + _STEPS_A_TURN
        if self._steps > _STEPS_BETWEEN_LOOKS:
            if steps > _MOST_STEPS_AT_ONCE or time.thread_time() > self._deadline:
                raise OverBudgetError
            self._steps = 0
