"""The router, with a stopwatch around its decisions. SIGUSR1 writes the times and starts anew."""

import signal
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec

from router.__main__ import main
from router.dispatcher import Dispatcher
from router.prompts.prefixes import Prefixes
from router.prompts.template import ChatTemplate

Timings = dict[str, list[tuple[float, float]]]  # seconds by the clock, and on the processor

_timings: Timings = defaultdict(list)


def timings_file(folder: Path) -> Path:
    return folder / "timings"


def _time(owner: type, method: str, label: str) -> None:
    original = getattr(owner, method)

    def timed(*arguments: Any) -> Any:
        clock, processor = time.perf_counter(), time.thread_time()
        result = original(*arguments)
        _timings[label].append((time.perf_counter() - clock, time.thread_time() - processor))
        return result

    setattr(owner, method, timed)


def _hand_over(*_: object) -> None:
    path = timings_file(Path(sys.argv[1]).parent)
    path.with_suffix(".part").write_bytes(msgspec.json.encode(_timings))
    path.with_suffix(".part").replace(path)
    _timings.clear()


if __name__ == "__main__":
    _time(Dispatcher, "arrive", "Decision")
    _time(Dispatcher, "release", "Decision")
    _time(ChatTemplate, "render", "Rendering the template")
    _time(Prefixes, "of_text", "Tokenising and hashing")
    signal.signal(signal.SIGUSR1, _hand_over)
    main()
