"""One run over a batch file: what is left of it, sent, and then written out."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from console.batch import BatchError
from console.batch.endpoint import Endpoint
from console.batch.journal import Journal
from console.batch.progress import Progress, say
from console.batch.source import Line, Source


def run(
    source: Source, output: Path, endpoint: Endpoint, concurrency: int, grouped: bool, moved: bool
) -> bool:
    """Whether every request was answered."""
    journal, total, is_spent = Journal(output), len(source.lines), False
    started = time.monotonic()
    try:
        left = _left(source, journal, endpoint.base_url, moved)
        if grouped:
            left.sort(key=lambda line: line.prefix)
        order = "grouped by shared prefix" if grouped else "in the file's order"
        say(f"Sending {len(left):,} of {total:,} requests, {order}, {concurrency} at a time.")
        with contextlib.closing(Progress(total - len(left), total)) as progress:
            asyncio.run(_send(source, iter(left), endpoint, concurrency, journal, progress))
        journal.publish(line.digest for line in source.lines)
        failed = len(_unfinished(source, journal))
        is_spent = not failed
    except (BatchError, KeyboardInterrupt) as stop:
        if done := total - len(_unfinished(source, journal)):
            stop.add_note(f"{done:,} of {total:,} results are saved. Run this again to go on.")
        raise
    finally:
        journal.close(is_spent=is_spent)
    seconds = time.monotonic() - started
    say(f"{total - failed:,} of {total:,} answered in {seconds:,.1f} s. Results: {output}")
    if failed:
        say(f"{failed:,} failed, and the results say why.")
        say("To send only those again, move the results away and run this again.")
    return not failed


def _left(source: Source, journal: Journal, base_url: str, moved: bool) -> list[Line]:
    answered = journal.answered()
    kept = Counter(answered[line.digest] for line in source.lines if line.digest in answered)
    if not moved and (others := sorted(kept.keys() - {base_url})):
        raise BatchError(
            f"{journal.path} has results from {others[0]}, which may be another model's. Add "
            "--moved if it is the same service, or choose another --output."
        )
    if journal.note_input(source.digest):
        say(f"The input has changed since the last run. {kept.total():,} results still match it.")
    elif kept:
        say(f"Resuming with the {kept.total():,} results in {journal.path}.")
    return _unfinished(source, journal)


def _unfinished(source: Source, journal: Journal) -> list[Line]:
    answered = journal.answered()
    return [line for line in source.lines if line.digest not in answered]


async def _send(
    source: Source,
    lines: Iterator[Line],
    endpoint: Endpoint,
    concurrency: int,
    journal: Journal,
    progress: Progress,
) -> None:
    async def work() -> None:
        async with endpoint.connection() as connection:
            for line in lines:
                result = await endpoint.send(connection, source.request(line))
                journal.add(line.digest, None if result.problem else endpoint.base_url, result.line)
                progress.advance(line.number, result.problem)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(concurrency):
                workers.create_task(work())
    except ExceptionGroup as faults:
        raise faults.exceptions[0] from None
