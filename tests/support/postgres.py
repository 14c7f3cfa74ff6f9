"""Databases on the PostgreSQL server that KEEPWARM_TEST_DATABASE_URL names, if it names one."""

import atexit
import os
import secrets
from urllib.parse import urlsplit

import psycopg

SERVER_URL = os.environ.get("KEEPWARM_TEST_DATABASE_URL", "")


def new_name():
    return f"keepwarm_test_{secrets.token_hex(6)}"


def new_database():
    """The URL of an empty one, which is dropped when the tests end."""
    name = new_name()
    _run(f"CREATE DATABASE {name}")
    atexit.register(_run, f"DROP DATABASE {name} WITH (FORCE)")
    return urlsplit(SERVER_URL)._replace(path=f"/{name}").geturl()


def _run(statement):
    with psycopg.connect(SERVER_URL, autocommit=True) as server:
        server.execute(statement)
