"""The settings of the latest `keepwarm up`, for programs of a supervisor that an earlier one began.

They are encrypted, since some hold a password or a token.
"""

import os
import re
from pathlib import Path

import msgspec

from deployments.disk import write_private
from deployments.home import Home
from deployments.runtimes.local.sealed import seal, unseal

_SETTINGS = re.compile(
    r"(KEEPWARM|HF|UV|CUDA)_\w+|DATABASE_URL|CELERY_BROKER_URL|(?i:(https?|all|no)_proxy)"
)
_FILE = "settings.sealed"


def hand_down_settings(home: Home) -> None:
    ours = {name: value for name, value in os.environ.items() if _SETTINGS.fullmatch(name)}
    write_private(home.path / _FILE, seal(home, msgspec.json.encode(ours)).encode())


def environment_for(folder: Path) -> dict[str, str]:
    """This process's, with the settings of the home that holds the folder."""
    file = Home.holding(folder).path / _FILE
    if not (file.exists() and (stored := unseal(file.read_text(), folder))):
        return dict(os.environ)
    others = {name: value for name, value in os.environ.items() if not _SETTINGS.fullmatch(name)}
    return others | msgspec.json.decode(stored, type=dict[str, str])
