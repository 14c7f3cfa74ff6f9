"""Puts a backup's files in a home. What was there is set aside, and never deleted."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.db import connection
from django.utils import timezone

from deployments.disk import write_private
from deployments.errors import SetupError
from deployments.home import DATABASE_FILE, IDENTITY_FILE, Home


def open_backup(folder: Path) -> Home:
    for name in (IDENTITY_FILE, DATABASE_FILE):
        if not (folder / name).is_file():
            raise SetupError(f"{folder} has no {name}. Name a folder that `keepwarm backup` made.")
    return Home.open(folder)


@contextmanager
def drafted(backup: Home, home: Home) -> Iterator[Path]:
    """Has Django work on a copy of the backup's database, which nothing can be started from."""
    with tempfile.TemporaryDirectory(prefix=".restore-", dir=home.path) as scratch:
        draft = Path(scratch, DATABASE_FILE)
        for file in backup.path.glob(f"{DATABASE_FILE}*"):  # with its journal, if it has one
            shutil.copyfile(file, draft.with_name(file.name))
        connection.close()
        connection.settings_dict["NAME"] = str(draft)
        with closing(connection):
            yield draft


def install(draft: Path, backup: Home, home: Home) -> Path:
    """Gives the folder that the former data is in."""
    connection.close()
    aside = set_aside(home, *home.path.glob(f"{DATABASE_FILE}*"))
    write_private(home.path / IDENTITY_FILE, (backup.path / IDENTITY_FILE).read_bytes())
    draft.rename(home.path / DATABASE_FILE)
    return aside


def set_aside(home: Home, *more: Path) -> Path:
    """The programs' folders would not match the restored database."""
    aside = Path(tempfile.mkdtemp(prefix=f"former-{timezone.now():%Y-%m-%d}-", dir=home.path))
    shutil.copy(home.path / IDENTITY_FILE, aside)
    for path in (home.path / "services", home.path / "console", *more):
        if path.exists():
            path.rename(aside / path.name)
    return aside
