"""Specs as YAML or JSON files."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

import yaml

from deployments.errors import Refused
from deployments.spec import ServiceSpec
from deployments.spec.service import SPEC_VERSION, VERSION_FIELD

MEDIA_TYPES = {"yaml": "application/yaml", "json": "application/json"}
LARGEST_FILE = 256 * 1024


def export(spec: ServiceSpec, file_format: str = "yaml") -> str:
    """Only what differs from the defaults, so that it reads like a file that someone wrote."""
    document = {VERSION_FIELD: SPEC_VERSION} | spec.model_dump(mode="json", exclude_defaults=True)
    if file_format == "json":
        return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def text_of(content: bytes) -> str:
    if len(content) > LARGEST_FILE:
        raise _refusal(f"This is over {LARGEST_FILE >> 10} KiB, far more than any spec.")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise _refusal("This is not text in UTF-8. Save the file with that encoding.") from None


def read_yaml(content: bytes) -> object:
    """Takes JSON too."""
    text = text_of(content)
    try:
        document = _parse(text)
        json.dumps(document, ensure_ascii=False, skipkeys=True, default=repr).encode()
    except yaml.MarkedYAMLError as error:
        raise _refusal(f"{_place(error.problem_mark)}{error.problem}.") from None
    except RecursionError:
        raise _refusal("This is nested too deeply.") from None
    except UnicodeEncodeError:
        raise _refusal("An escape here stands for half of a character.") from None
    # All but the first come from a value that does not suit its type, such as `!!bool x`.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError) as error:
        raise _refusal(f"This is neither YAML nor JSON: {error!a}") from None
    return document


def _parse(text: str) -> object:
    # PyYAML refuses JSON that is indented with tabs.
    with contextlib.suppress(json.JSONDecodeError):
        return json.loads(text, object_pairs_hook=_mapping)
    documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
    if len(documents) > 1:
        raise _refusal(f"This holds {len(documents)} documents. Give each a file of its own.")
    return documents[0] if documents else None


class _Loader(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        # A few nested aliases can stand for gigabytes.
        if self.check_event(yaml.AliasEvent):
            raise _refusal(f"{_place(self.get_mark())}write the value out, or quote the *.")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        _require_each_once(str(key.value) for key, _ in node.value)
        return mapping


def _mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
    _require_each_once(key for key, _ in pairs)
    return dict(pairs)


def _require_each_once(keys: Iterable[str]) -> None:
    """Parsers keep the last, and what the first one said would silently return to its default."""
    for key, times in Counter(keys).items():
        if times > 1:
            raise _refusal(f"{key!a} is given {times} times. Keep one.")


def _place(mark: Any) -> str:
    return f"Line {mark.line + 1}, column {mark.column + 1}: " if mark else ""


def _refusal(message: str) -> Refused:
    return Refused.field("spec", message)
