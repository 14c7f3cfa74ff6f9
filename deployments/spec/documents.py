"""Specs as plain mappings."""

from collections.abc import Mapping
from typing import Any


def merge(document: Mapping[str, Any], patch: Mapping[str, Any]) -> dict[str, Any]:
    def merged(old: Any, new: Any) -> Any:
        return merge(old, new) if isinstance(old, Mapping) and isinstance(new, Mapping) else new

    return {**document, **{key: merged(document.get(key), value) for key, value in patch.items()}}


def nest(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turns {"engine.dtype": x} into {"engine": {"dtype": x}}."""
    document: dict[str, Any] = {}
    for path, value in values.items():
        section, dot, name = path.partition(".")
        if dot and section not in values:
            document.setdefault(section, {})[name] = value
        else:
            document[path] = value
    return document
