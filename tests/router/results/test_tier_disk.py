import asyncio
import contextlib
import random
import re
import shutil
import sqlite3
import stat
import sys
import threading
import time

import pytest

from router.results.tiers import disk, folder
from router.results.tiers.worker import Worker
from tests.support import stores
from tests.support.stores import MIB, entry, fetch, holds, purge, settings, space, until

open_store = stores.open_store

WRITER = """
import asyncio, itertools, resource, sys
from pathlib import Path
from router.results.tiers.store import Store
from tests.support.stores import entry, fetch, settings, until

async def main(folder, name, file_bytes):
    _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(file_bytes) or most, most))
    tiers = Store(settings(), Path(folder), name)
    for turn in itertools.count():
        for number in range(50):
            tiers.put(entry((name, turn, number), f"{name} {turn} {number} ".encode() * 300))
        await until(lambda: tiers.problems() or fetch(tiers, (name, turn, 49)))
        if tiers.problems():
            print(tiers.problems()[0], flush=True)
            resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
            await until(lambda: tiers.put(entry("later")) or fetch(tiers, "later"))
            return
        print(turn, flush=True)

asyncio.run(main(*sys.argv[1:]))
"""


@contextlib.asynccontextmanager
async def writer(path, name, file_bytes=0):
    arguments = "-c", WRITER, str(path), name, str(file_bytes)
    process = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def files(path):
    return sorted(path.glob("entries-*"))


def size(path):
    return sum(file.stat().st_size for file in files(path))


def content(path):
    """Closing the shared-memory file would drop this process's locks on it."""
    log_first = files(path)[::-1]  # since a checkpoint moves bytes from there to the database
    return b"".join(file.read_bytes() for file in log_first if not file.name.endswith("shm"))


async def fill(tiers, entries):
    """At a pace that no write is dropped."""
    for start in range(0, len(entries), 400):
        for each in (batch := entries[start : start + 400]):
            tiers.put(each)
        await until(lambda: tiers.fetch(batch[-1].key, lambda _: True))


async def test_entries_and_their_hits_outlive_a_restart_in_private_files(open_store, tmp_path):
    path = tmp_path / "results"
    before = open_store(path)
    before.put(stored := entry("a", tags=("tag",), likeness=b"\0\1"))
    before.hit(stored, "memory", time.time())
    await before.close()
    assert await fetch(open_store(path), "a") == (stored, "disk")
    assert stat.S_IMODE(path.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in path.iterdir()} == {0o600}


async def test_the_file_is_whole_after_two_writers_are_killed(open_store, tmp_path):
    async with writer(tmp_path, "a") as first, writer(tmp_path, "b") as second:
        for turn in range(15):
            assert await first.stdout.readline() == await second.stdout.readline() == b"%d\n" % turn
    tiers = open_store(tmp_path)
    for name in [(who, turn, n) for who in "ab" for turn in range(15) for n in range(50)]:
        found, _ = await fetch(tiers, name)
        assert found.body == "{} {} {} ".format(*name).encode() * 300
    with contextlib.closing(sqlite3.connect(files(tmp_path)[0])) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert tiers.problems() == []


async def test_a_full_disk_is_reported_and_written_to_again_when_it_has_room(tmp_path):
    async with writer(tmp_path, "a", file_bytes=MIB) as process:
        output, _ = await process.communicate()
    assert b"cannot use its folder on disk" in output
    assert process.returncode == 0


async def test_ten_thousand_large_answers_stay_in_budget(open_store, tmp_path):
    tiers = open_store(tmp_path, memory_bytes=4 * MIB, disk_bytes=32 * MIB)
    body = random.randbytes(20_000)
    for start in range(0, 10_000, 400):
        await fill(tiers, [entry(name, body) for name in range(start, start + 400)])
        assert size(tmp_path) <= 32 * MIB
        assert (await space(tiers, "memory")).used_bytes <= 4 * MIB
    assert size(tmp_path) > 20 * MIB
    assert await fetch(tiers, 9500) and not await fetch(tiers, 0)


async def test_eviction_spares_what_was_hit_unless_that_was_long_ago(open_store, tmp_path):
    tiers = open_store(tmp_path, disk_bytes=4 * MIB)
    tiers.put(entry("hit", hits=5, stored_at=time.time() - 60))
    tiers.put(entry("forgotten", hits=5, stored_at=time.time() - 10**5, ttl=10**6))
    await fill(tiers, [entry(name, bytes(4000)) for name in range(2000)])
    assert await fetch(tiers, "hit")
    assert not await fetch(tiers, "forgotten") and not await fetch(tiers, 0)


async def test_a_lower_bound_gives_space_back_and_none_removes_the_files(open_store, tmp_path):
    tiers = open_store(tmp_path, disk_bytes=32 * MIB)
    await fill(tiers, [entry(name, bytes(20_000)) for name in range(800)])
    tiers.configure(settings(disk_bytes=4 * MIB))
    await until(lambda: size(tmp_path) <= 4 * MIB)
    assert await fetch(tiers, 799)
    tiers.configure(settings(disk_bytes=0))
    await until(lambda: not files(tmp_path))
    assert not await fetch(tiers, 799) and not await space(tiers, "disk")


async def test_no_byte_of_a_purged_entry_stays_in_the_files(open_store, tmp_path):
    """Small entries and several rounds, so that SQLite moves rows between pages first."""
    tiers, draw = open_store(tmp_path), random.Random(1)
    bodies = [b"<secret %d>" % name * draw.choice([1, 2, 3]) for name in range(10_000)]
    await fill(tiers, [entry(name, body, prompt_tokens=name) for name, body in enumerate(bodies)])
    kept = set(range(len(bodies)))
    for _ in range(6):
        kept = {name for name in kept if draw.random() < 0.8}
        await purge(tiers, lambda each: each.prompt_tokens in kept)  # noqa: B023
        seen = set(map(int, re.findall(rb"<secret (\d+)>", content(tmp_path))))
        assert len(seen) > len(kept) / 2 and not seen - kept


async def test_an_expired_entry_leaves_the_files(open_store, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "CHECKPOINT_SECONDS", 0)
    tiers = open_store(tmp_path)
    await fill(tiers, [entry("brief", b"a secret", ttl=0.5), entry("lasting", b"an answer")])
    await until(lambda: holds(tiers, "disk", 1))
    await until(lambda: b"a secret" not in content(tmp_path))
    assert b"an answer" in content(tmp_path)


@pytest.mark.parametrize("spared", [0, 2048])
async def test_a_damaged_file_is_reported_and_replaced(open_store, tmp_path, spared):
    before = open_store(tmp_path)
    await fill(before, [entry(name) for name in range(100)])
    await before.close()
    [file] = files(tmp_path)
    file.write_bytes(file.read_bytes()[:spared].ljust(file.stat().st_size, b"?"))

    first, second = open_store(tmp_path), open_store(tmp_path)
    assert await fetch(first, 0) is None
    assert "damaged" in (await until(lambda: first.problems() + second.problems()))[0]
    await until(lambda: first.put(entry("new")) or fetch(second, "new"))
    assert not file.exists()


async def test_a_folder_that_cannot_be_made_is_a_problem_until_it_can(
    open_store, tmp_path, monkeypatch
):
    monkeypatch.setattr(disk, "PROBLEM_SECONDS", 0.5)
    (path := tmp_path / "results").touch()
    tiers = open_store(path)
    tiers.put(stored := entry("a"))
    assert await fetch(tiers, "a") is None and tiers.recall(stored.key) is stored
    assert "cannot use its folder" in (await until(tiers.problems))[0]
    path.unlink()
    await until(lambda: not tiers.problems())
    await until(lambda: tiers.put(entry("b")) or fetch(tiers, "b"))
    await until(lambda: shutil.rmtree(path, ignore_errors=True) or not path.exists())
    other = open_store(path)
    await until(lambda: tiers.put(entry("c")) or fetch(other, "c"))


async def test_reads_that_ran_out_of_time_behind_a_slow_one_are_never_made():
    worker, moves, made = Worker("reader", pytest.fail), threading.Event(), []
    worker.run(moves.wait)
    assert await worker.ask(lambda: made.append("late"), 0.01) is None
    assert await worker.ask(lambda: made.append("while stalled"), 1000) is None
    moves.set()
    await until(lambda: worker.ask(lambda: "read", 20))
    worker.stop()
    assert made == []
