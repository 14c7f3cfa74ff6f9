"""Runs one pod: `python -m inference.launcher POD.json`, with the engine's Python.

It stays beside the engine because vLLM's processes neither end together nor clean up after
themselves when one of them is killed.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from inference.config.command import engine_command, engine_environment
from inference.config.pod import PodConfig
from inference.life import LIFE_VARIABLE, Life, end_descendants, remove_leftovers
from inference.publisher import withdraw

STOP_SECONDS = 6

_PR_SET_CHILD_SUBREAPER = 36
_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


def environment(life: Life, inherited: Mapping[str, str]) -> dict[str, str]:
    # PYTHONHASHSEED would seed vLLM's block hashes, and its own variables can open routes, log
    # answers or resize caches. Only the config decides how a pod runs.
    kept = {
        name: value
        for name, value in inherited.items()
        if name != "PYTHONHASHSEED" and not name.startswith("VLLM_")
    }
    own = {LIFE_VARIABLE: str(life.path), "TMPDIR": life.folder}
    return kept | engine_environment(life.config) | own


def run(config: PodConfig, command: Sequence[str]) -> int:
    """Runs the engine until it ends or a signal asks it to. Only the latter gives status 0."""
    # Orphans become our children, so they can be found and ended.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if config.cores:
        os.sched_setaffinity(0, config.cores)
    signals = _catch_signals()
    remove_leftovers(config)
    life = Life.begin(config)
    try:
        # The engine watches its standard input to learn that the launcher was killed.
        engine = subprocess.Popen(command, env=environment(life, os.environ), stdin=subprocess.PIPE)
        while engine.poll() is None:
            if _STOP_SIGNALS.intersection(os.read(signals, 64)):
                engine.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    engine.wait(STOP_SECONDS)
                return 0
        print(f"The engine ended {_how(engine.returncode)}.", file=sys.stderr)
        return 1
    finally:
        end_descendants(config)
        if config.context_cache:
            withdraw(config.context_cache.redis_url, life.incarnation)


def _catch_signals() -> int:
    """A descriptor from which the numbers of the signals received can be read."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable)
    for number in (*_STOP_SIGNALS, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    return readable


def _how(status: int) -> str:
    return f"on signal {-status}" if status < 0 else f"with status {status}"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("Usage: python -m inference.launcher POD.json")
    try:
        config = msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=PodConfig)
        command = [sys.executable, *engine_command(config)]
    except (OSError, ValueError, msgspec.DecodeError) as error:
        sys.exit(f"Cannot use {sys.argv[1]}: {error}")
    sys.exit(run(config, command))


if __name__ == "__main__":
    main()
