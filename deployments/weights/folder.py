"""Models in a folder on this machine."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from deployments.errors import Refused
from deployments.weights.description import describe
from deployments.weights.facts import LAYER_FOLDERS, ModelFacts, is_needed


def describe_folder(model: str, roots: Sequence[Path]) -> ModelFacts:
    folder = Path(os.path.realpath(model))  # unlike resolve(), it bears a loop of links
    if not any(folder.is_relative_to(root.resolve()) for root in roots):
        allowed = ", ".join(map(str, roots)) or "none is set"
        raise Refused.field(
            "model",
            f"A model folder must lie under a model root ({allowed}). "
            "An administrator lists them in KEEPWARM_MODEL_ROOTS.",
        )
    try:
        files = needed_files(folder)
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
    paths = (*folder.iterdir(), *folder.glob(f"{LAYER_FOLDERS}/*"))
    named = {str(path.relative_to(folder)): path for path in paths}
    return {name: path.stat() for name, path in named.items() if is_needed(name)}


def _revision(files: Mapping[str, os.stat_result]) -> str:
    stamps = sorted((name, stat.st_size, stat.st_mtime_ns) for name, stat in files.items())
    return hashlib.sha256(json.dumps(stamps).encode()).hexdigest()[:40]
