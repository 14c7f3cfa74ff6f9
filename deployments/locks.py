"""Locks that hold among all the console's processes, and outlast transactions.

One ends when its holder lets go or dies. None ends by a clock, so slow work never loses it.
"""

import fcntl
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from django.conf import settings
from django.db import Error, OperationalError, connection

SCHEMA = 0

# Otherwise the server takes two hours to notice that a holder's machine has gone.
_WATCH_THE_HOLDER = """
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = '60s'
"""


def lock(number: int, wait: bool = False) -> AbstractContextManager[bool]:
    """Gives whether it was taken. A service's number is its id."""
    return (_in_database if connection.vendor == "postgresql" else _in_home)(number, wait)


@contextmanager
def _in_database(number: int, wait: bool) -> Iterator[bool]:
    with connection.cursor() as cursor:
        cursor.execute(_WATCH_THE_HOLDER)
        take = "true FROM pg_advisory_lock(%s)" if wait else "pg_try_advisory_lock(%s)"
        cursor.execute(f"SELECT {take}", [number])
        (taken,) = cursor.fetchone()
    if not taken:
        yield False
        return
    session = connection.connection

    def only_in_that_session(execute: Callable[..., Any], *query: Any) -> Any:
        # Django connects again by itself, and by then another may hold the lock.
        if connection.connection is not session:
            raise OperationalError("The lock ended with the connection that held it.")
        return execute(*query)

    with connection.execute_wrapper(only_in_that_session):
        try:
            yield True
        finally:
            try:
                with connection.cursor() as cursor:
                    cursor.execute("SELECT pg_advisory_unlock(%s)", [number])
            except Error:
                connection.close()  # which ends the lock too, if it has not ended


@contextmanager
def _in_home(number: int, wait: bool) -> Iterator[bool]:
    """Locks one byte of a file. Unlike lockf's, such a lock also keeps out other threads."""
    byte = struct.pack("hhqqi", fcntl.F_WRLCK, os.SEEK_SET, number, 1, 0)
    with (settings.HOME.path / "locks").open("a") as file:
        taken = False
        with suppress(BlockingIOError):
            fcntl.fcntl(file, fcntl.F_OFD_SETLKW if wait else fcntl.F_OFD_SETLK, byte)
            taken = True
        yield taken
