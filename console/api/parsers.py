import math
from collections.abc import Mapping
from typing import IO, Any

from rest_framework.parsers import BaseParser, JSONParser

from deployments.errors import Refused
from deployments.spec_files import LARGEST_FILE, read_yaml


class JsonParser(JSONParser):
    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        # Windows editors begin a file with a byte-order mark.
        return _storable(super().parse(stream, media_type, {"encoding": "utf-8-sig"}))


class YamlParser(BaseParser):
    media_type = "application/yaml"

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        return _storable(read_yaml(stream.read(LARGEST_FILE + 1)))


def _storable(value: Any, path: str = "") -> Any:
    """Refuses what JSON and YAML can spell, but a database or a reply cannot hold."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            _storable(name, path)
            _storable(item, f"{path}.{name}" if path else str(name))
    elif isinstance(value, list | set):
        for item in value:
            _storable(item, path)
    elif fault := _fault(value):
        raise Refused.field(path or "detail", fault)
    return value


def _fault(value: object) -> str | None:
    match value:
        case str() if "\0" in value or value.encode(errors="replace").decode() != value:
            return "This holds a NUL or half of a surrogate pair. Type it again."
        case int() if not -(2**63) <= value < 2**63:
            return "This number is too large."
        case float() if not math.isfinite(value):
            return "Give a finite number."
    return None
