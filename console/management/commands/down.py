import contextlib
from typing import Any

from django.core.management import BaseCommand
from django.db import DatabaseError


class Command(BaseCommand):
    help = "Stops the services that a former `keepwarm up` left running."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        from console.launch.stack import Stack, only_one_in_this_home  # too slow for --help

        stack = Stack()
        with only_one_in_this_home():
            stack.end_former_console()
            if not stack.has_adopted_services:
                self.stdout.write("Nothing is running.")
                return
            # After a failed upgrade the database may be another release's. It is read last.
            with contextlib.suppress(DatabaseError):
                stack.stop()
        self.stdout.write("Stopped. Services that were running come back at the next start.")
