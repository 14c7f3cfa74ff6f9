"""Homes that earlier releases made. Each is named for its last migration, and never made anew.

0001 was left with its service running, and 0004 with its service stopped. In each, known.json has
the credentials and what the API showed then.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx2

SAVED = Path(__file__).with_name("saved")


def unpack(name, home, models="/models"):
    """Gives what is known of it."""

    def text_of(file):
        return (SAVED / name / file).read_text().replace("/models/", f"{models}/")

    shutil.copytree(SAVED / name / "home", home)
    with closing(sqlite3.connect(home / "keepwarm.sqlite3")) as database:
        database.executescript(text_of("database.sql"))
    return json.loads(text_of("known.json"))


def use_token(install, token):
    """For a home that has been started before, and so prints no password."""
    install.api = httpx2.Client(
        base_url=f"{install.url}/api/v1/workspaces/default/services/",
        headers={"Authorization": f"Bearer {token}"},
        trust_env=False,
        timeout=120,
    )
