from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from console.launch.database import prepare_database
from console.tokens import create_token
from deployments import expiry
from deployments.errors import Refused


class Command(BaseCommand):
    help = "Prints a new API token for the administrator."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--name", default="command line", help="what it is for")
        parser.add_argument(
            "--expires-in", default="", metavar="TIME", help="such as 30d (default: never)"
        )

    def handle(self, *args: Any, **options: Any) -> str:
        user = prepare_database()
        try:
            _, text = create_token(user, options["name"], expiry.after(options["expires_in"]))
        except Refused as refusal:
            raise CommandError(refusal) from None
        return text
