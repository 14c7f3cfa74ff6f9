"""Tells what one release of Keepwarm stored or started from what another did."""

import hashlib
from importlib.resources import files
from pathlib import Path

import msgspec

from deployments.errors import SetupError


class _Versioned(msgspec.Struct):
    version: int = 1


def read_versioned[Content](file: Path, kind: type[Content], known: int) -> Content:
    """The version is read by itself first, since the rest may have any shape in a later one."""
    content = file.read_bytes()
    try:
        if (found := msgspec.json.decode(content, type=_Versioned).version) > known:
            raise SetupError(
                f"{file} is from a newer Keepwarm: it has version {found}, and this one reads "
                f"up to {known}. Upgrade Keepwarm."
            )
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise SetupError(f"{file} is damaged: {error}.") from None


def code_digest(package: str) -> str:
    """Of its source as installed now. The version number can be the same for different code."""
    digest = hashlib.sha256()
    for file in sorted(Path(str(files(package))).rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
