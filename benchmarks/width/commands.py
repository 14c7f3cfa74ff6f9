"""Each command of `keepwarm`, from its start to its end."""

import json
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.install import KEEPWARM, Install
from benchmarks.width import inputs
from benchmarks.width.figures import Figure

_AIM = 1
_BATCH_LINES = 2000
_AIM_FOR_A_LINE = 0.005


def measure(install: Install, key: str, folder: Path, rounds: int) -> Iterator[Figure]:
    service = install.call("GET", f"{inputs.SERVICE}/")
    environment = {
        **install.environment,
        "OPENAI_BASE_URL": service["endpoint"],
        "KEEPWARM_KEY": key,
    }
    spec = folder / "spec.json"
    spec.write_text(json.dumps(service["spec"]))

    def batch(lines: int) -> float:
        file = folder / f"batch-{time.monotonic_ns()}.jsonl"
        file.write_text("".join(map(_batch_line, range(lines))))
        return _time(environment, "batch", file)

    commands: dict[str, list[str | Path]] = {
        "--help": ["--help"],
        **{f"{name} --help": [name, "--help"] for name in _names(environment)},
        "token": ["token"],
        "reset-password": ["reset-password"],
        "apply --dry-run": ["apply", spec, "--dry-run"],
        "apply --wait, with no change": ["apply", spec, "--wait"],
    }
    for name, arguments in commands.items():
        seconds = [_time(environment, *arguments) for _ in range(rounds)]
        yield Figure.timed("Commands", name, seconds, _AIM)
    backups = [_time(environment, "backup", folder / f"backup-{n}") for n in range(rounds)]
    yield Figure.timed("Commands", "backup", backups, _AIM)
    yield Figure.timed("Commands", "batch of one line", [batch(1) for _ in range(rounds)], _AIM)
    name, each = f"batch of {_BATCH_LINES:,} lines", batch(_BATCH_LINES) / _BATCH_LINES
    yield Figure.timed("A line of a batch", name, [each], _AIM_FOR_A_LINE, "with the stand-in's")


def _names(environment: Mapping[str, str]) -> list[str]:
    """Keepwarm's own, as it lists them."""
    listing = subprocess.check_output([KEEPWARM, "--help"], env=environment, text=True)
    if not (names := re.findall(r"^  (\S+)", listing, re.MULTILINE)):
        raise RuntimeError(f"No commands were found in:\n{listing}")
    return names


def _batch_line(number: int) -> str:
    request = {"custom_id": str(number), "method": "POST", "url": "/v1/chat/completions"}
    return json.dumps(request | {"body": inputs.chat(inputs.SMALL)}) + "\n"


def _time(environment: Mapping[str, str], *arguments: str | Path) -> float:
    started = time.perf_counter()
    ended = subprocess.run([KEEPWARM, *arguments], env=environment, capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(f"keepwarm {arguments[0]} failed:\n{ended.stderr}")
    return time.perf_counter() - started
