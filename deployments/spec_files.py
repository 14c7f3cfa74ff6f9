"""Specs as YAML or JSON files."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import yaml

from deployments.errors import Refused
from deployments.spec import ServiceSpec
from deployments.spec.service import SPEC_VERSION, VERSION_FIELD

MEDIA_TYPES = {"yaml": "application/yaml", "json": "application/json"}
LARGEST_FILE = 256 * 1024

# Each part may run to the end of the text, so that nothing is searched twice.
_STRING_OR_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\])*+"?|'[^']*+'?)|(?<![^\s,])(?://[^\n]*|/\*.*?(?:\*/|\Z))""", re.DOTALL
)

_LINE_START = re.compile(r"^[ \xa0-]*+(?:\w++:[ \xa0]*+)?", re.MULTILINE)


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
        return content.decode("utf-8-sig")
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
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise _refusal(f"Line {line} holds a control character. Save it as plain UTF-8.") from None
    except RecursionError:
        raise _refusal("This is nested too deeply.") from None
    except UnicodeEncodeError:
        raise _refusal("An escape here stands for half of a character.") from None
    # All but the first come from a value that does not suit its type, such as `!!bool x`.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError) as error:
        raise _refusal(f"This is neither YAML nor JSON: {error!a}") from None
    return document


def _parse(text: str) -> object:
    if text.lstrip().startswith("```"):
        raise _refusal("Take away the lines with ```, which are Markdown's.")
    # Text that is copied from a web page has no-break spaces, which are no spaces to YAML.
    text = _LINE_START.sub(lambda start: start[0].replace("\xa0", " "), text)
    # YAML would take JSON's comments for values.
    if (bare := _STRING_OR_COMMENT.sub(_without_comment, text)).lstrip().startswith("{"):
        text = bare
    # PyYAML refuses JSON that is indented with tabs.
    with contextlib.suppress(json.JSONDecodeError):
        return json.loads(text, object_pairs_hook=unique_mapping)
    documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
    if len(documents) > 1:
        raise _refusal(f"This holds {len(documents)} documents. Give each a file of its own.")
    return documents[0] if documents else None


def _without_comment(found: re.Match[str]) -> str:
    return found[1] or "\n" * found[0].count("\n")


class _Loader(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        # A few nested aliases can stand for gigabytes.
        if self.check_event(yaml.AliasEvent):
            raise _refusal(f"{_place(self.get_mark())}write the value out, or quote the *.")
        return super().compose_node(parent, index)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """Keeps as text what YAML would change: 1.10, 010, 1:30, 2025-01-09, `no`.

        The field then reads it as what it needs.
        """
        kind = node.tag.rpartition(":")[2]
        if kind == "timestamp":
            return self.construct_scalar(node)  # type: ignore[arg-type]
        value = super().construct_object(node, deep)
        is_changed = kind in ("bool", "int", "float") and str(value).lower() != node.value.lower()
        return node.value if is_changed else value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        _require_each_once(str(key.value) for key, _ in node.value)
        return mapping


def unique_mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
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
