from typing import IO, Any

import yaml
from rest_framework.exceptions import ParseError
from rest_framework.parsers import BaseParser, JSONParser


class JsonParser(JSONParser):
    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        # Windows editors begin a file with a byte-order mark.
        return super().parse(stream, media_type, {"encoding": "utf-8-sig"})


class YamlParser(BaseParser):
    media_type = "application/yaml"

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        try:
            return yaml.safe_load(stream)
        # The last three come from a value that does not suit its type, such as `!!bool x`.
        except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
            raise ParseError(f"YAML parse error - {error}") from error
