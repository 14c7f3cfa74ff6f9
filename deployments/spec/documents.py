"""Specs as plain mappings."""

from collections.abc import Mapping
from typing import Any


def merge(document: Mapping[str, Any], patch: Mapping[str, Any]) -> dict[str, Any]:
    def merged(old: Any, new: Any) -> Any:
        return merge(old, new) if isinstance(old, Mapping) and isinstance(new, Mapping) else new

    return {**document, **{key: merged(document.get(key), value) for key, value in patch.items()}}


def flatten(document: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `nest`."""
    flat: dict[str, Any] = {}
    for key, value in document.items():
        is_section = isinstance(value, dict)
        flat |= {f"{key}.{k}": v for k, v in value.items()} if is_section else {key: value}
    return flat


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
