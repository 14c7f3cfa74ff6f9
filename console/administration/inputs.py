"""A form's controls: from a field's value to text, and back. They check nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import yaml
from django.http import QueryDict

from deployments.spec_files import read_yaml


@dataclass(frozen=True)
class Input:
    name: str
    label: str
    control: Literal["text", "password", "checkbox", "choice", "several", "lines", "yaml"] = "text"
    example: str = ""
    choices: Callable[[Any], Mapping[str, str]] = lambda parent: {}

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
        return "" if self.control == "password" else form.get(self.name, "")

    def value_in(self, form: QueryDict) -> object:
        """None, for an empty control, stands for the field's default."""
        text = form.get(self.name, "")
        match self.control:
            case "checkbox" | "several":
                return self.typed_in(form)
            case "lines":
                return text.replace(",", " ").split()
            case "yaml":
                return read_yaml(text.encode())
            case "password":
                return text or None
        return text.strip() or None
