from typing import Any

from django.core.management import BaseCommand

from console.launch.database import prepare_database
from console.models import ApiToken


class Command(BaseCommand):
    help = "Prints a new API token for the administrator."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> str:
        return ApiToken.issue(prepare_database())
