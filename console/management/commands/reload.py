from typing import Any

from django.core.management import BaseCommand

from console.launch import succession
from console.launch.schema import require_known_schema


class Command(BaseCommand):
    help = "Restarts the console with the code that is installed now. Services go on serving."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> str:
        require_known_schema()
        succession.reload()
        return "The console has been restarted."
