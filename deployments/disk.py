"""Checks for room on a disk, and writes that a crash cannot leave half done."""

import os
import shutil
import tempfile
from pathlib import Path

from deployments.errors import SetupError
from deployments.units import show_size


def require_disk(folder: Path, needed: int, purpose: str, setting: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise SetupError(
            f"{purpose} needs {show_size(needed)} in {folder}, and {show_size(free)} is free. "
            f"Free some space, or point {setting} to a larger disk."
        )


def write_private(path: Path, content: bytes) -> None:
    """Replaces the file in one step. Only this user can read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # On a failure, such as a full disk, the draft is removed.
    with tempfile.NamedTemporaryFile(
        dir=path.parent, prefix=".new-", delete_on_close=False
    ) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
        Path(draft.name).replace(path)
