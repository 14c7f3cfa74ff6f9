"""What a later release stored is refused by name, or for a cache is a miss."""

import json
import sqlite3
from contextlib import closing

import msgspec
import pytest
import yaml
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from console.batch import BatchError
from console.batch.journal import Journal
from console.launch.database import prepare_database
from deployments import spec_files
from deployments.errors import SetupError
from deployments.home import Home
from deployments.runtimes.local.program import Launch, Program
from inference import index
from router.config import SNAPSHOT_FORMAT, read_snapshot
from router.results.entry import Entry
from router.results.tiers import commands, record
from router.results.tiers.folder import Folder


def rewrite_as_newer(file):
    """With the same fields, so that only its version can be the reason to refuse it."""
    content = json.loads(file.read_text())
    file.write_text(json.dumps(content | {"version": content["version"] + 1}))


def test_a_newer_database_is_left_as_it_is(db):
    MigrationRecorder(connection).record_applied("deployments", "9999_later")
    with pytest.raises(SetupError, match=r"newer Keepwarm.*deployments\.9999_later"):
        prepare_database()


def test_a_newer_or_damaged_home_is_named(tmp_path):
    Home.open(tmp_path)
    rewrite_as_newer(tmp_path / "home.json")
    with pytest.raises(SetupError, match=r"home\.json is from a newer Keepwarm"):
        Home.open(tmp_path)
    (tmp_path / "home.json").write_text("{")
    with pytest.raises(SetupError, match=r"home\.json is damaged"):
        Home.open(tmp_path)


def test_a_newer_program_is_not_run(tmp_path):
    Program(tmp_path).install(Launch(["/bin/true"]))
    rewrite_as_newer(tmp_path / "launch.json")
    with pytest.raises(SetupError, match="newer Keepwarm"):
        Program(tmp_path).launch()


def test_a_newer_snapshot_is_not_put_in_force():
    with pytest.raises(ValueError, match="newer Keepwarm"):
        read_snapshot(msgspec.json.encode({"format": SNAPSHOT_FORMAT + 1, "keys": "elsewhere"}))


def test_a_newer_export_is_refused_for_its_version_and_not_for_its_fields(api, service):
    exported = yaml.safe_load(spec_files.export(service.spec))
    newer = exported | {"spec_version": exported["spec_version"] + 1, "later_field": 1}
    (message,) = api.send("post", "/api/v1/workspaces/default/import/", newer).json()["spec"]
    assert "spec_version 2" in message


def test_a_newer_journal_is_kept(tmp_path):
    journal = Journal(tmp_path / "results.jsonl")
    journal.add(b"request", "endpoint", b"{}")
    journal.close(is_spent=False)
    with closing(sqlite3.connect(journal.path)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        database.execute(f"PRAGMA user_version = {version + 1}")
    with pytest.raises(BatchError, match="newer Keepwarm"):
        Journal(tmp_path / "results.jsonl")
    assert journal.path.exists()


def test_a_newer_entry_in_redis_or_on_disk_is_a_miss():
    fields = {"tenant": "acme", "route": "/", "stored_at": 0, "expires_at": 1, "generation": 0}
    entry = Entry(key=b"k" * 16, body=b"{}", **fields)
    stored = record.encode(entry)
    assert record.decode(stored, entry.key) == entry
    assert record.decode(bytes([record.FORMAT + 1]) + stored[1:], entry.key) is None


def test_a_newer_disk_tier_gives_way_to_an_empty_one(tmp_path):
    newer = tmp_path / f"entries-{record.FORMAT + 1}-0.sqlite"
    newer.write_text("In another format.")
    folder = Folder(tmp_path)
    folder.limit_bytes = 2**24
    folder.tidy()
    folder.close_writer()
    assert (folder.entries, newer.exists()) == (0, False)


def test_redis_keys_keep_the_names_that_running_pods_and_routers_use():
    assert (index.PODS_KEY, index.CHANGES_CHANNEL) == ("keepwarm:1:pods", "keepwarm:1:changes")
    assert index.blocks_key("life", "host") == "keepwarm:1:blocks:life:host"
    assert commands.entry_name(b"\x01") == b"keepwarm:results:1:entry:01"
