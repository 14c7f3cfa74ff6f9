"""The console's application, with each reply's number of queries in a header."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.db import connection

from benchmarks.console import cluster
from console import wsgi
from console.gate import Gate
from deployments.history import windows

cluster.pretend()
# Ranges end where the history does, or the short ones would be empty in a folder that was kept.
_SEEDED_AT = int((settings.HOME.path / "seeded").stat().st_mtime)
windows.now = lambda: _SEEDED_AT


def _counting(environ: dict[str, Any], start_response: Callable[..., Any]) -> Any:
    queries = 0

    def count(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        nonlocal queries
        queries += 1
        return execute(sql, *rest)

    def start(status: str, headers: list[tuple[str, str]], *rest: Any) -> Any:
        return start_response(status, [*headers, ("X-Queries", str(queries))], *rest)

    with connection.execute_wrapper(count):
        return wsgi.application(environ, start)


application = Gate(_counting, settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
