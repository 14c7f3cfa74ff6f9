import json
import math
from collections.abc import Mapping
from typing import IO, Any

from rest_framework.exceptions import ParseError
from rest_framework.parsers import BaseParser, JSONParser

from deployments.errors import Refused
from deployments.spec_files import LARGEST_FILE, read_yaml, unique_mapping

MOST_LEVELS = 128
MOST_FIELDS = 1000  # of one mapping, each of which could get an error of its own


class JsonParser(JSONParser):
    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        try:
            text = stream.read().decode("utf-8-sig")  # Windows editors add a byte-order mark
            return _storable(json.loads(text, object_pairs_hook=unique_mapping))
        except ValueError as error:
            raise ParseError(f"This is not JSON in UTF-8: {error}.") from None


class YamlParser(BaseParser):
    media_type = "application/yaml"

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        return _storable(read_yaml(stream.read(LARGEST_FILE + 1)))


def _storable(value: Any, path: tuple[object, ...] = (), level: int = 0) -> Any:
    """Refuses what JSON and YAML can spell, but a database or a reply cannot hold."""
    if level > MOST_LEVELS:
        raise RecursionError
    if fault := _fault(value):
        raise Refused.field(".".join(map(str, path)) or "detail", fault)
    if isinstance(value, Mapping):
        for name, item in value.items():
            _storable(name, path)
            _storable(item, (*path, name), level + 1)
    elif isinstance(value, list | set):
        for item in value:
            _storable(item, path, level + 1)
    return value


def _fault(value: object) -> str | None:
    match value:
        case str() if "\0" in value or value.encode(errors="replace").decode() != value:
            return "This holds a NUL or half of a surrogate pair. Type it again."
        case int() if not -(2**63) <= value < 2**63:
            return "This number is too large."
        case float() if not math.isfinite(value):
            return "Give a finite number."
        case dict() if len(value) > MOST_FIELDS:
            return f"This has {len(value):,} fields, and the most is {MOST_FIELDS:,}."
    return None
