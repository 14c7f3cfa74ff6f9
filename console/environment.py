"""Reads Keepwarm's settings from environment variables. An empty one counts as unset."""

import os
import sqlite3
from ipaddress import ip_network
from pathlib import Path
from urllib.parse import SplitResult, quote, urlsplit

import dj_database_url

from deployments.errors import SetupError
from deployments.home import DATABASE_FILE, Home

_SHORTEST_KEY = 32


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def path(name: str) -> Path | None:
    return _absolute(name, [text(name)])[0] if text(name) else None


def paths(name: str) -> list[Path]:
    return _absolute(name, text(name).split(os.pathsep))


def _absolute(name: str, parts: list[str]) -> list[Path]:
    """Made absolute in the environment too, since the programs started run in other folders."""
    found = [Path(part).expanduser().absolute() for part in parts if part]
    if found:
        os.environ[name] = os.pathsep.join(map(str, found))
    return found


def cache() -> Path:
    return path("KEEPWARM_CACHE") or _user_folder("XDG_CACHE_HOME", "~/.cache")


def home_folder() -> Path:
    return path("KEEPWARM_HOME") or _user_folder("XDG_DATA_HOME", "~/.local/share")


def console_url_file() -> Path:
    """Where `keepwarm up` tells other commands the address that it listens on."""
    return home_folder() / "console" / "url"


def home() -> Home:
    folder = home_folder()
    if secret_key := text("KEEPWARM_SECRET_KEY"):
        if len(secret_key) < _SHORTEST_KEY:
            raise SetupError(
                f"KEEPWARM_SECRET_KEY has {len(secret_key)} characters, and needs "
                f"{_SHORTEST_KEY}. Make one with `openssl rand -hex 32`."
            )
        return Home.of_key(folder, secret_key)
    try:
        return Home.open(folder)
    except OSError as error:
        raise SetupError(
            f"Cannot keep data in {folder}: {error.strerror}. Set KEEPWARM_HOME to another folder."
        ) from error


def home_database_url(home: Home) -> str:
    return f"sqlite:///{quote(str(home.path / DATABASE_FILE))}"


def database(home: Home, address: str = "") -> dj_database_url.DBConfig:
    address = address or text("DATABASE_URL", home_database_url(home))
    try:
        found = dj_database_url.parse(address, conn_max_age=600, conn_health_checks=True)
    except ValueError:  # which might quote the password
        raise SetupError(
            "DATABASE_URL cannot be read. Write it as postgres://USER:PASSWORD@HOST/NAME, "
            "with any / ? # or @ in the password percent-encoded."
        ) from None
    if found["ENGINE"].endswith("postgresql"):
        # Without these, a thread would wait for many minutes on a server that has gone.
        patience = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 30_000}
        found["OPTIONS"] = patience | found.get("OPTIONS", {})
    elif not home.has_folder:
        raise SetupError("With KEEPWARM_SECRET_KEY, set DATABASE_URL to a PostgreSQL database.")
    elif found["ENGINE"].endswith("sqlite3"):
        # Before 3.51.3, a rare race between processes can corrupt a database in WAL mode.
        journal = "WAL" if sqlite3.sqlite_version_info >= (3, 51, 3) else "TRUNCATE"
        found["OPTIONS"] = {
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "init_command": f"PRAGMA journal_mode={journal}",
        }
    return found


def broker_url(home: Home) -> str:
    if not (home.has_folder or text("CELERY_BROKER_URL")):
        raise SetupError("With KEEPWARM_SECRET_KEY, set CELERY_BROKER_URL to a Redis.")
    return text("CELERY_BROKER_URL", home.broker_url)


def port(name: str, default: int) -> int:
    value = text(name, str(default))
    if not (value.isdecimal() and 0 < int(value) < 65536):
        raise SetupError(f"{name} is {value!r}. It must be a port number, such as {default}.")
    return int(value)


def ranges(name: str) -> tuple[str, ...]:
    try:
        return tuple(str(ip_network(part)) for part in text(name).replace(",", " ").split())
    except ValueError as error:
        raise SetupError(f"{name}: {error}. Write it as 10.0.0.7,192.168.4.0/24.") from None


def url(name: str) -> SplitResult | None:
    if not (value := text(name)):
        return None
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/"):
        raise SetupError(f"{name} is {value!r}. Write it as https://keepwarm.example.com.")
    return parts


def _user_folder(xdg_variable: str, default: str) -> Path:
    return Path(text(xdg_variable, default)).expanduser() / "keepwarm"
