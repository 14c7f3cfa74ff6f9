from typing import IO, Any

import yaml
from rest_framework.exceptions import ParseError
from rest_framework.parsers import BaseParser


class YamlParser(BaseParser):
    media_type = "application/yaml"

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        try:
            return yaml.safe_load(stream)
        except (yaml.YAMLError, ValueError) as error:  # ValueError: a date that does not exist
            raise ParseError(f"YAML parse error - {error}") from error
