"""Whose tokens the hub has let read a gated or private model, for when it cannot be asked.

It is noted beside the download, which every workspace shares. A model with no note is open, or was
put there by whoever runs the machine.
"""

import contextlib
import hashlib
import shutil
from pathlib import Path

from huggingface_hub import constants
from huggingface_hub.file_download import repo_folder_name


def admit(model: str, token: str | None) -> None:
    with contextlib.suppress(OSError):  # then no download can be written there either
        _folder(model).mkdir(parents=True, exist_ok=True)
        _note(model, token).touch()


def admit_everyone(model: str) -> None:
    shutil.rmtree(_folder(model), ignore_errors=True)


def dismiss(model: str, token: str | None) -> None:
    with contextlib.suppress(OSError):
        _note(model, token).unlink()


def is_admitted(model: str, token: str | None) -> bool:
    """None stands for the console's own token, which any workspace may use."""
    return not _folder(model).exists() or any(_note(model, t).exists() for t in (token, None))


def _folder(model: str) -> Path:
    repository = repo_folder_name(repo_id=model, repo_type="model")
    return Path(constants.HF_HUB_CACHE, repository, "keepwarm-readers")


def _note(model: str, token: str | None) -> Path:
    return _folder(model) / hashlib.sha256((token or "").encode()).hexdigest()
