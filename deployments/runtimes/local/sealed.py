"""A program's secrets: encrypted in its folder, and in clear only in memory once it runs."""

import os
import tempfile
from pathlib import Path

from cryptography.fernet import InvalidToken

from deployments.home import Home

INPUT_PATH = "/dev/stdin"  # what a command line names in place of a file

_PURPOSE = "programs' input"


def seal(home: Home, content: bytes) -> str:
    return home.cipher(_PURPOSE).encrypt(content).decode()


def unseal(sealed: str, folder: Path) -> bytes | None:
    """With the key of the home that holds the folder. None if that has been replaced."""
    try:
        return Home.holding(folder).cipher(_PURPOSE).decrypt(sealed)
    except InvalidToken:
        return None


def become_input(content: bytes) -> None:
    """Makes it this process's standard input, which outlasts an exec."""
    with tempfile.TemporaryFile(dir="/dev/shm") as memory:
        memory.write(content)
        memory.seek(0)
        os.dup2(memory.fileno(), 0)
