"""Reads Keepwarm's settings from environment variables. An empty one counts as unset."""

import os
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from deployments.errors import SetupError
from deployments.home import Home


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
    try:
        return Home.open(folder)
    except OSError as error:
        raise SetupError(
            f"Cannot keep data in {folder}: {error.strerror}. Set KEEPWARM_HOME to another folder."
        ) from error


def port(name: str, default: int) -> int:
    value = text(name, str(default))
    if not (value.isdecimal() and 0 < int(value) < 65536):
        raise SetupError(f"{name} is {value!r}. It must be a port number, such as {default}.")
    return int(value)


def url(name: str) -> SplitResult | None:
    if not (value := text(name)):
        return None
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/"):
        raise SetupError(f"{name} is {value!r}. Write it as https://keepwarm.example.com.")
    return parts


def _user_folder(xdg_variable: str, default: str) -> Path:
    return Path(text(xdg_variable, default)).expanduser() / "keepwarm"
