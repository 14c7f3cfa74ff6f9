"""A bar on a terminal, and a line now and then anywhere else."""

import sys
import time

from tqdm import tqdm

_PLAIN_SECONDS = 5
_SHOWN_PROBLEMS = 10


def say(text: str) -> None:
    tqdm.write(text, file=sys.stderr)


class Progress:
    def __init__(self, done: int, total: int) -> None:
        self._done, self._total = done, total
        self._problems = 0
        self._said_at = time.monotonic()
        self._is_plain = not sys.stderr.isatty()
        self._bar = tqdm(
            total=total,
            initial=done,
            unit=" requests",
            miniters=1,
            smoothing=0.05,  # the answers of one group come in a burst
            dynamic_ncols=True,
            disable=self._is_plain,
        )

    def advance(self, line_number: int, problem: str) -> None:
        self._done += 1
        if problem:
            self._problems += 1
            self._bar.set_postfix_str(f"{self._problems:,} failed", refresh=False)
            if self._problems <= _SHOWN_PROBLEMS:
                say(f"Line {line_number}: {problem}")
        self._bar.update()
        if self._is_plain and time.monotonic() - self._said_at >= _PLAIN_SECONDS:
            self._said_at = time.monotonic()
            failed = f", {self._problems:,} failed" if self._problems else ""
            say(f"{self._done:,} of {self._total:,} done{failed}")

    def close(self) -> None:
        self._bar.close()
