"""The command line of `keepwarm batch`."""

import argparse
import os
import signal
import sqlite3
import sys
from collections.abc import Callable
from pathlib import Path

import httpx2

from console.batch import BatchError
from console.batch.endpoint import Endpoint
from console.batch.progress import say
from console.batch.run import run
from console.batch.source import Source

_SOME_FAILED, _STOPPED, _INTERRUPTED = 1, 2, 128 + signal.SIGINT
_KEY_VARIABLES = ("KEEPWARM_KEY", "OPENAI_API_KEY")


def main(arguments: list[str]) -> None:
    options = _parser().parse_args(arguments)
    try:
        sys.exit(0 if _send_file(options) else _SOME_FAILED)
    except KeyboardInterrupt as stop:
        _end(_INTERRUPTED, "Interrupted.", stop)
    except BatchError as stop:
        _end(_STOPPED, str(stop), stop)
    except OSError as error:
        _end(_STOPPED, f"{error.filename or 'The batch stopped'}: {error.strerror}.", error)
    except sqlite3.Error as error:
        _end(_STOPPED, f"Cannot keep the progress beside the results: {error}.", error)


def _send_file(options: argparse.Namespace) -> bool:
    with options.file.open("rb") as file:
        source = Source(file)
        output = options.output or options.file.with_suffix(".results.jsonl")
        endpoint = Endpoint(_base_url(options.url), _key(), options.retries, options.timeout, say)
        grouped = not options.keep_order
        return run(source, output.absolute(), endpoint, options.concurrency, grouped, options.moved)


def _end(status: int, message: str, cause: BaseException) -> None:
    say("\n".join([message, *getattr(cause, "__notes__", ())]))
    sys.exit(status)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="keepwarm batch",
        description="Sends an OpenAI batch file to an endpoint, grouped by shared prefix, and "
        "writes the results in the file's order. After an interruption, run it again to go on.",
        epilog=f"The endpoint's key is read from {' or else '.join(_KEY_VARIABLES)}.",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE.jsonl", help="one request a line")
    add("--url", help="the endpoint, ending in /v1 (default: OPENAI_BASE_URL)")
    add("-o", "--output", type=Path, help="a new file (default: FILE.results.jsonl)")
    add("--keep-order", action="store_true", help="send in the file's order")
    add("--moved", action="store_true", help="go on with the results from its former URL")
    for name, default, least, most, meaning in (
        ("--concurrency", 16, 1, 1000, "requests under way at a time"),
        ("--retries", 6, 0, 1000, "further tries after a 5xx or a broken connection"),
        ("--timeout", 600, 1, 86400, "seconds to wait for an answer"),
    ):
        described = f"{meaning} (default: {default})"
        add(name, type=_between(least, most), default=default, metavar="N", help=described)
    return parser


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"give a whole number from {least} to {most}")
        return int(text)

    return number


def _base_url(given: str | None) -> str:
    text = (given or os.environ.get("OPENAI_BASE_URL", "")).strip()
    advice = "Give the endpoint from the service's page, as in --url http://HOST:PORT/v1"
    if not text:
        raise BatchError(f"{advice}, or set OPENAI_BASE_URL.")
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL as error:
        raise BatchError(f"The URL is not valid: {error}. {advice}") from None
    is_plain = url.host and (url.port or 0) < 2**16 and not (url.userinfo or url.query)
    if url.scheme not in ("http", "https") or not is_plain:
        raise BatchError(f"The URL must be http or https, with no password or query. {advice}")
    return text if url.path.strip("/") else f"{text.rstrip('/')}/v1"


def _key() -> str:
    for name in _KEY_VARIABLES:
        if key := os.environ.get(name, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise BatchError(f"{name} holds a character that no key has. Copy the key again.")
            return key
    raise BatchError(f"Set {' or '.join(_KEY_VARIABLES)} to a key from the service's Keys tab.")
