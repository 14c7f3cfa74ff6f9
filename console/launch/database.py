"""Brings a home's database up to date."""

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command

from console.access import first_administrator
from console.launch.schema import connect, is_schema_behind, require_known_schema
from console.passwords import new_password
from deployments.defaults import create_default_places
from deployments.disk import require_disk
from deployments.errors import SetupError
from deployments.locks import SCHEMA, lock
from deployments.runtimes.local.program import Program
from deployments.runtimes.local.supervisor import Supervisor
from deployments.units import MIB

ADMINISTRATOR = "admin"


def prepare_database() -> User:
    """Returns the administrator, who has no password until `first_password` gives one."""
    home = settings.HOME
    if home.has_folder:
        require_disk(home.path, 64 * MIB, "Keepwarm's data", "KEEPWARM_HOME")
    connect()
    with lock(SCHEMA, wait=True):
        require_known_schema()
        if is_schema_behind():
            _require_no_console()
            call_command("migrate", verbosity=0, interactive=False)
        administrator = first_administrator() or _create_administrator()
        if home.has_folder:
            create_default_places(home.network)
        else:
            from console.launch import first_region  # slow to load, with all of administration

            first_region.create(administrator)
        return administrator


def first_password(administrator: User) -> str | None:
    administrator.refresh_from_db()
    return None if administrator.has_usable_password() else new_password(administrator)


def _require_no_console() -> None:
    worker = Program(settings.HOME.path / "console" / "worker")
    if worker.supervisor_file.exists() and Supervisor(settings.HOME).pid():
        raise SetupError(
            "The console still runs the former release, and needs the database as it is. "
            "Run `keepwarm reload` first."
        )


def _create_administrator() -> User:
    if User.objects.filter(username=ADMINISTRATOR).exists():
        raise SetupError("No administrator is active. Add one with `keepwarm createsuperuser`.")
    return User.objects.create_superuser(ADMINISTRATOR)
