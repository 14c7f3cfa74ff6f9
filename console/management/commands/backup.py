import shutil
import sqlite3
import tempfile
from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connection

from deployments.home import DATABASE_FILE, IDENTITY_FILE


class Command(BaseCommand):
    help = "Copies what cannot be made again into a new folder, also while Keepwarm runs."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, help="where to, which must not exist yet")

    def handle(self, *args: Any, **options: Any) -> str:
        folder: Path = options["folder"].absolute()
        if connection.vendor != "sqlite":
            raise CommandError(
                f"Back up this database with pg_dump, and keep {IDENTITY_FILE}, or else "
                "KEEPWARM_SECRET_KEY, with it."
            )
        if "deployments_service" not in connection.introspection.table_names():
            raise CommandError(f"{settings.HOME.path} holds no data. Check KEEPWARM_HOME.")
        if folder.exists():
            raise CommandError(f"{folder} exists, and is never overwritten. Name a new folder.")
        try:
            _copy_to(folder)
        except (OSError, sqlite3.Error) as error:
            raise CommandError(f"Cannot write {folder}: {error}.") from None
        return f"Backed up to {folder}. It holds the secret key, so keep it private."


def _copy_to(folder: Path) -> None:
    """The folder appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".keepwarm-", dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir(mode=0o700)
        shutil.copy(settings.HOME.path / IDENTITY_FILE, draft)
        with closing(sqlite3.connect(draft / DATABASE_FILE)) as copy:
            connection.connection.backup(copy)
        draft.rename(folder)
