"""Makes a large disk tier, with real entries spread evenly among copies of them."""

import os
from pathlib import Path

import msgspec
import redis

from benchmarks.result_cache.sides import DISK_BYTES
from router.results.entry import Entry
from router.results.tiers import commands, record
from router.results.tiers.backlog import Write
from router.results.tiers.folder import Folder

_BATCH = 5000


def entries_in(client: redis.Redis) -> list[Entry]:
    names = client.scan_iter(commands.ENTRY_PREFIX + b"*", count=1000)
    found = (record.decode(client.get(name), commands.entry_key(name)) for name in names)
    return [entry for entry in found if entry]


def fill(path: Path, real: list[Entry], count: int) -> None:
    gap = count // len(real)

    def entry(number: int) -> Entry:
        place, offset = divmod(number, gap)
        if not offset and place < len(real):
            return real[place]
        # Keys that rise are quicker to write, and are spread as widely as random ones.
        return msgspec.structs.replace(real[0], key=(number * 2**128 // count).to_bytes(16))

    folder = Folder(path)
    folder.limit_bytes = DISK_BYTES
    for start in range(0, count, _BATCH):
        numbers = range(start, min(start + _BATCH, count))
        folder.write([Write(entry(number), replace=True) for number in numbers])
    folder.tidy()
    folder.close_writer()
    if folder.entries != count:
        raise SystemExit(f"The disk tier has {folder.entries:,} entries, and not {count:,}.")


def drop_from_page_cache(path: Path) -> None:
    for name in path.glob("*.sqlite"):
        with name.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
