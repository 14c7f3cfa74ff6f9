from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.management import BaseCommand, CommandError

from console.launch.database import prepare_database
from console.passwords import new_password


class Command(BaseCommand):
    help = "Gives the administrator a new password, prints it, and lifts sign-in lockouts."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", nargs="?", help="whose (default: the first administrator's)")

    def handle(self, *args: Any, **options: Any) -> str:
        administrator = prepare_database()
        name = options["user"] or administrator.username
        if not (user := User.objects.filter(username=name, is_active=True).first()):
            raise CommandError(f"No active user is named {name}.")
        return f"User:      {user.username}\nPassword:  {new_password(user)}"
