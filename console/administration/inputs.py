"""A form's controls: from a field's value to text, and back. They check nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import yaml
from django.http import QueryDict

from deployments.errors import FieldErrors, Refused
from deployments.spec_files import read_yaml

# A secret is a password of several lines: neither is ever written into a page.
Control = Literal["text", "password", "secret", "checkbox", "choice", "several", "lines", "yaml"]


@dataclass(frozen=True)
class Input:
    name: str
    label: str
    control: Control = "text"
    example: str = ""
    choices: Callable[[Any], Mapping[str, str]] = lambda parent: {}
    rows: int = 8
    only_at_first: bool = False

    def text_of(self, value: Any) -> object:
        if self.control == "lines":
            return "\n".join(value or ())
        if self.control == "yaml":
            return yaml.safe_dump(value, sort_keys=False, allow_unicode=True) if value else ""
        return value

    def typed_in(self, form: QueryDict) -> object:
        """As `text_of` gives it, to show again beside an error."""
        if self.control == "checkbox":
            return self.name in form
        if self.control == "several":
            return form.getlist(self.name)
        return "" if self.control in ("password", "secret") else form.get(self.name, "")

    def value_in(self, form: QueryDict) -> object:
        """None, for an empty control, stands for the field's default."""
        text = form.get(self.name, "")
        match self.control:
            case "checkbox" | "several":
                return self.typed_in(form)
            case "lines":
                return text.replace(",", " ").split()
            case "yaml":
                try:
                    return read_yaml(text.encode())
                except Refused as refusal:
                    raise Refused.field(self.name, str(refusal)) from None
            case "password":
                return text or None
        return text.strip() or None

    def errors_in(self, errors: FieldErrors) -> list[str]:
        """Takes its own out. Those of a field within it say which."""
        own = [path for path in errors if path.partition(".")[0] == self.name]
        return [
            f"{inner}: {text}" if (inner := path.partition(".")[2]) else text
            for path in own
            for text in errors.pop(path)
        ]
