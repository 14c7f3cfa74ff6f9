import argparse
import json
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from console.apply.client import Client, Failure
from console.apply.waiting import wait
from deployments.units import parse_duration, show_size

_USUAL_TIMEOUT = 3600
_LONGEST_CALL = 120  # the console may have to ask the hub


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    try:
        _apply(options)
    except Failure as failure:
        print(failure, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. What was applied goes on without this command.", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "keepwarm apply",
        description="Creates the service that FILE names, or replaces its whole spec.",
        epilog="Away from the console's machine, set KEEPWARM_URL and KEEPWARM_TOKEN.",
        allow_abbrev=False,
    )
    parser.add_argument("file", metavar="FILE", help="a spec in YAML or JSON; - reads stdin")
    parser.add_argument("--workspace", default="default", help='"default" unless given')
    parser.add_argument("--dry-run", action="store_true", help="only say what would happen")
    parser.add_argument("--wait", action="store_true", help="exit once the service is Running")
    parser.add_argument(
        "--timeout", type=_seconds, help="wait this long at most, such as 90s or 20m (1h)"
    )
    return parser


def _seconds(text: str) -> int:
    try:
        return parse_duration(f"{text}s" if text.isdecimal() else text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from None


def _apply(options: argparse.Namespace) -> None:
    content, client = _read(options.file), Client(options.workspace)
    deadline = time.monotonic() + (_USUAL_TIMEOUT if options.timeout is None else options.timeout)
    path = "import/?dry_run=true" if options.dry_run else "import/"
    outcome = client.call("POST", path, _LONGEST_CALL, content)
    print(*_report(outcome), sep="\n", flush=True)
    if outcome["problem"] and options.dry_run:
        raise Failure(f"Does not fit. {outcome['problem']}")
    if not options.dry_run and (options.wait or options.timeout is not None):
        wait(client, outcome["service"], deadline)


def _read(file: str) -> bytes:
    try:
        content = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    except OSError as error:
        raise Failure(f"Cannot read {file}: {error.strerror}.") from None
    if not content.strip():
        raise Failure("The spec is empty. It needs at least a name and a model.")
    return content


def _report(outcome: dict[str, Any]) -> Iterator[str]:
    name, effect, fit = outcome["name"], outcome["effect"], outcome["fit"]
    if effect == "none":
        yield f"{name} has this spec already."
        return
    if outcome["dry_run"]:
        yield f"This would {effect} {name}. Nothing was changed."
    else:
        yield f"{effect.capitalize()}d {name}, as revision {outcome['service']['revision']}."
    for change in outcome["changes"]:
        before = f"{_shown(change['before'])} -> " if effect == "update" else ""
        yield f"  {change['path']}: {before}{_shown(change['after'])}"
    if outcome["problem"]:
        return
    gpus = f", and {fit['gpus']} of {fit['free_gpus']} GPUs" if fit["gpus"] else ""
    yield f"Fits: {show_size(fit['memory'])} of {show_size(fit['free_memory'])} of RAM{gpus}."
    yield from fit["notices"]
    if effect == "update":
        yield _about_pods(outcome)


def _about_pods(outcome: dict[str, Any]) -> str:
    if outcome["interrupts"]:
        said = "The only pod stops before its successor starts, so the service is down meanwhile."
    elif outcome["replaces_pods"]:
        said = "The inference pods are replaced one by one."
    else:
        said = "No inference pod is replaced."
    others = ", ".join(outcome["also_replaces"])
    return f"{said} Also replaced: {others}." if others else said


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
