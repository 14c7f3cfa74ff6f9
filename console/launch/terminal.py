"""Shows in the terminal what the services are doing."""

import os
import sys
import time
from collections.abc import Callable

from django.db import DatabaseError, connection
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

from deployments.models import Service, Status

_AT_REST = (Status.RUNNING, Status.DEGRADED, Status.STOPPED, Status.FAILED)
_PLAIN_PROGRESS_SECONDS = 5


class Terminal:
    def __init__(self) -> None:
        self.console = Console(markup=False, highlight=False, soft_wrap=True)
        self._bars = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TimeElapsedColumn(),
            console=self.console,
            transient=True,
            auto_refresh=False,
            disable=not self.console.is_interactive,
        )
        self._tasks: dict[int, TaskID] = {}
        self._said: dict[int, tuple[str, str, float]] = {}

    def follow(self, until: Callable[[], object]) -> None:
        with self._bars:
            while True:
                finished = until()
                try:
                    self._show_services()
                except DatabaseError, OSError:  # ending here would stop every service
                    connection.close()
                if finished:
                    return
                time.sleep(0.25 if self._tasks else 1)

    def _show_services(self) -> None:
        services = list(Service.objects.only("name", "status", "reason", "progress"))
        busy = {service.pk for service in services if service.status not in _AT_REST}
        for finished in self._tasks.keys() - busy:
            self._bars.remove_task(self._tasks.pop(finished))
        for service in services:
            line = f"{service.name}: {service.status}. {service.reason}"
            if service.pk in busy:
                self._show_bar(service, line)
            if service.pk not in busy or not self.console.is_interactive:
                self._say(service, line)
        self._bars.refresh()

    def _show_bar(self, service: Service, line: str) -> None:
        if service.pk not in self._tasks:
            self._tasks[service.pk] = self._bars.add_task(line, total=1)
        self._bars.update(
            self._tasks[service.pk], description=line, completed=service.progress or 0
        )

    def _say(self, service: Service, line: str) -> None:
        status, said, at = self._said.get(service.pk, ("", "", 0))
        too_soon = service.progress is not None and time.monotonic() - at < _PLAIN_PROGRESS_SECONDS
        if line != said and (service.status != status or not too_soon):
            self.console.print(line)
            self._said[service.pk] = service.status, line, time.monotonic()


def is_journalled() -> bool:
    """Whether output goes to systemd's journal. A terminal may only have inherited the variable."""
    output = os.fstat(sys.stdout.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{output.st_dev}:{output.st_ino}"
