import contextlib
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.management import BaseCommand, CommandError, call_command
from django.db import DatabaseError, connection, transaction

from console import environment
from console.access import first_administrator
from console.launch.schema import require_known_schema
from console.launch.stack import only_one_in_this_home
from console.restore import admissions, files, former
from deployments import audit
from deployments.home import DATABASE_FILE
from deployments.models import Service
from deployments.results import generations
from deployments.results.selection import Selection
from deployments.runtimes.local.supervisor import Supervisor

_CHOICES = (
    "So it is not known what was revoked after the backup, and nothing was restored. Name the "
    "database that was last in use with --former URL, or add --revoke-all or --trust-backup."
)


class Command(BaseCommand):
    help = "Goes back to a backup. What has been revoked since then stays revoked."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "folder",
            type=Path,
            nargs="?",
            help="from `keepwarm backup`; with PostgreSQL none, as DATABASE_URL names the copy",
        )
        add = parser.add_mutually_exclusive_group().add_argument
        add("--former", metavar="URL", help="the database last in use (default: the home's)")
        add("--revoke-all", action="store_true", help="every key, API token and password")
        add("--trust-backup", action="store_true", help="let in everyone whom the backup does")

    def handle(self, *args: Any, **options: Any) -> str:
        self.options, folder = options, options["folder"]
        if bool(folder) != (connection.vendor == "sqlite"):
            raise CommandError(
                "With SQLite, name the backup's folder. With PostgreSQL name none, and set "
                "DATABASE_URL to the database that pg_restore has filled."
            )
        try:
            with _stopped():
                return self._from_folder(folder.absolute()) if folder else self._in_place()
        except former.Unknown as unknown:
            raise CommandError(f"{unknown} {_CHOICES}") from None
        except (OSError, DatabaseError) as error:
            raise CommandError(f"Cannot restore: {error}.") from None

    def _from_folder(self, folder: Path) -> str:
        home, backup = settings.HOME, files.open_backup(folder)
        if Path(connection.settings_dict["NAME"]) != home.path / DATABASE_FILE:
            raise CommandError("A backup is restored into the home. Unset DATABASE_URL.")
        is_same_install = backup.secret_key == home.secret_key
        own = environment.home_database_url(home) if is_same_install else None
        with files.drafted(backup, home) as draft:
            done = self._amend(self.options["former"] or own)
            aside = files.install(draft, backup, home)
        return f"Restored. {done}\nWhat was in the home is now in {aside}."

    def _in_place(self) -> str:
        if former_url := self.options["former"]:
            theirs: Any = environment.database(settings.HOME, former_url)
            if all(
                theirs[part] == connection.settings_dict[part] for part in ("HOST", "PORT", "NAME")
            ):
                raise CommandError("--former names the same database as DATABASE_URL.")
        done = self._amend(former_url)
        if settings.HOME.has_folder:
            files.set_aside(settings.HOME)
        return f"Restored. {done}"

    def _amend(self, former_url: str | None) -> str:
        require_known_schema()
        if Service._meta.db_table not in connection.introspection.table_names():
            raise CommandError("The database to restore holds no data.")
        call_command("migrate", verbosity=0, interactive=False)
        with transaction.atomic():
            done = "\n".join(self._settle_access(former_url))
            Session.objects.all().delete()
            # A cluster's services go on running, with answers and snapshots from after the backup.
            for service in Service.objects.locked():
                generations.advance(service, Selection())
            Service.objects.update(snapshot_digest="")
            audit.record("backup.restore", "Keepwarm", done)
        if not first_administrator():
            done += "\nNo administrator is left. Add one with `keepwarm createsuperuser`."
        return done

    def _settle_access(self, former_url: str | None) -> list[str]:
        if self.options["trust_backup"]:
            return ["Everyone is let in as at the time of the backup.", *former.warning_of_strays()]
        if self.options["revoke_all"]:
            return [admissions.revoke_all(), *former.warning_of_strays()]
        if not former_url:
            raise former.Unknown("This install's former database is not here.")
        with former.connected(former_url):
            return [admissions.carry_over(), *former.advice_on_strays()]


@contextlib.contextmanager
def _stopped() -> Iterator[None]:
    if not settings.HOME.has_folder:
        yield
        return
    with only_one_in_this_home():
        if Supervisor(settings.HOME).has_survivors():
            raise CommandError("Services are still running. Stop them with `keepwarm down`.")
        yield
