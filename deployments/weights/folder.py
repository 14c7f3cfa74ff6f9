"""Models in a folder on this machine."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from deployments.errors import Refused
from deployments.weights.facts import ModelFacts, describe, is_needed

DESCRIBING_FILES = ("config.json", "tokenizer_config.json")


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
        files = {path.name: path.stat() for path in folder.iterdir() if is_needed(path.name)}
    except OSError as error:
        raise Refused.field("model", f"Cannot read {error.filename}: {error.strerror}.") from None
    stamps = sorted((name, stat.st_size, stat.st_mtime_ns) for name, stat in files.items())
    revision = hashlib.sha256(json.dumps(stamps).encode()).hexdigest()[:40]
    sizes = {name: stat.st_size for name, stat in files.items()}
    return describe_files(str(folder), revision, folder, sizes)


def describe_files(
    model: str, revision: str, folder: Path, file_sizes: Mapping[str, int]
) -> ModelFacts:
    """`folder` needs to hold only the DESCRIBING_FILES."""

    def read(name: str) -> Any:
        try:
            return json.loads((folder / name).read_bytes())
        except (OSError, ValueError) as error:
            raise Refused.field("model", f"Cannot read {name} of {model}: {error}.") from None

    if "config.json" not in file_sizes:
        raise Refused.field(
            "model", f"{model} has no config.json. Choose a model in the Hugging Face format."
        )
    tokenizer = read("tokenizer_config.json") if "tokenizer_config.json" in file_sizes else {}
    chats = "chat_template.jinja" in file_sizes or (
        isinstance(tokenizer, dict) and "chat_template" in tokenizer
    )
    return describe(model, revision, read("config.json"), file_sizes, chats)
