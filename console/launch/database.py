"""Brings a home's database up to date."""

import secrets

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from filelock import FileLock

from deployments.defaults import create_default_places
from deployments.disk import require_disk
from deployments.units import MIB

ADMINISTRATOR = "admin"


def prepare_database() -> User:
    """Returns the administrator, who has no password until `first_password` gives one."""
    require_disk(settings.HOME.path, 64 * MIB, "Keepwarm's data", "KEEPWARM_HOME")
    with FileLock(settings.HOME.path / "home.lock"):
        call_command("migrate", verbosity=0, interactive=False)
        create_default_places(settings.HOME.network)
        administrator = User.objects.filter(is_superuser=True).order_by("pk").first()
        return administrator or User.objects.create_superuser(ADMINISTRATOR)


def first_password(administrator: User) -> str | None:
    administrator.refresh_from_db()
    if administrator.has_usable_password():
        return None
    password = secrets.token_hex(10)
    administrator.set_password(password)
    administrator.save()
    return password
