from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from console.launch.database import prepare_database


class Command(BaseCommand):
    help = "Migrates the database, and at first makes the administrator and the default places."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--update-region",
            action="store_true",
            help="merge the settings in KEEPWARM_FIRST_REGION into the region of that name",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        administrator = prepare_database()
        if options["update_region"]:
            from console.launch import first_region  # slow to load, with all of administration

            first_region.update(administrator)
