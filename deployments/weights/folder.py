"""Models in a folder on this machine."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from deployments.errors import Refused
from deployments.weights.description import describe
from deployments.weights.facts import LAYER_FOLDERS, ModelFacts, is_needed

OWN_FOLDERS = "workspaces"  # in a root, it holds a folder for each, which no other may use


def describe_folder(model: str, roots: Sequence[Path], workspace: str | None) -> ModelFacts:
    folder = Path(os.path.realpath(model))  # unlike resolve(), it bears a loop of links
    if not _may_read(folder, roots, workspace):
        allowed = ", ".join(map(str, roots)) or "none is set"
        raise Refused.field(
            "model",
            f"A model folder must lie under a model root ({allowed}), and not in another "
            "workspace's folder. An administrator lists the roots in KEEPWARM_MODEL_ROOTS.",
        )
    try:
        files = needed_files(folder)
        for name, path in _entries(folder).items():
            if path.is_file() and not _may_read(path.resolve(), roots, workspace):
                message = f"{name} is a link out of the model roots. Put the file itself there."
                raise Refused.field("model", message)
    except OSError as error:
        raise Refused.field("model", f"Cannot read {error.filename}: {error.strerror}.") from None
    sizes = {name: stat.st_size for name, stat in files.items()}
    return describe(str(folder), _revision(files), folder, sizes)


def present_revision(folder: Path) -> str | None:
    """None while the folder cannot be read."""
    try:
        return _revision(needed_files(folder))
    except OSError:
        return None


def needed_files(folder: Path) -> dict[str, os.stat_result]:
    return {name: path.stat() for name, path in _entries(folder).items() if is_needed(name)}


def _entries(folder: Path) -> dict[str, Path]:
    paths = (*folder.iterdir(), *folder.glob(f"{LAYER_FOLDERS}/*"))
    return {str(path.relative_to(folder)): path for path in paths}


def _may_read(real: Path, roots: Sequence[Path], workspace: str | None) -> bool:
    bases = [root.resolve() for root in roots]
    places = [real.relative_to(base).parts for base in bases if real.is_relative_to(base)]
    return bool(places) and all(
        place[:1] != (OWN_FOLDERS,) or place[1:2] == (workspace,) for place in places
    )


def _revision(files: Mapping[str, os.stat_result]) -> str:
    stamps = sorted((name, stat.st_size, stat.st_mtime_ns) for name, stat in files.items())
    return hashlib.sha256(json.dumps(stamps).encode()).hexdigest()[:40]
