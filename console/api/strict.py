"""Request bodies that are just what the schema says."""

import difflib
from collections.abc import Mapping
from typing import Any

from drf_spectacular.extensions import OpenApiSerializerExtension
from rest_framework import serializers

_TYPES: dict[type, tuple[tuple[type, ...], str]] = {
    serializers.BooleanField: ((bool,), "Give true or false."),
    serializers.IntegerField: ((int, float), "Give a whole number, without quotes."),
    serializers.FloatField: ((int, float), "Give a number, without quotes."),
    serializers.CharField: ((str,), "Give text, in quotes."),
}


class StrictSerializer(serializers.Serializer[Any]):
    # DRF would drop a misspelt field, and so put a key in the default tenant or let it live on.
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            faults = {str(name): self._fault(name, value) for name, value in data.items()}
            if errors := {name: [fault] for name, fault in faults.items() if fault}:
                raise serializers.ValidationError(errors)
        return super().to_internal_value(data)

    def _fault(self, name: Any, value: object) -> str | None:
        known = [each for each, field in self.fields.items() if not field.read_only]
        if name in known:
            return _wrong_type(self.fields[name], value)
        nearest = difflib.get_close_matches(str(name), known, n=1)
        hint = f"Did you mean {nearest[0]}?" if nearest else f"Known: {', '.join(known)}."
        return f"Unknown field. {hint}"


class StrictSchema(OpenApiSerializerExtension):  # type: ignore[no-untyped-call]
    target_class = StrictSerializer
    match_subclasses = True

    def map_serializer(self, auto_schema: Any, direction: Any) -> Any:
        schema = auto_schema._map_serializer(self.target, direction, bypass_extensions=True)
        return schema | {"additionalProperties": False} if direction == "request" else schema


def _wrong_type(field: object, value: object) -> str | None:
    if isinstance(field, serializers.ListField) and isinstance(value, list):
        return next(filter(None, (_wrong_type(field.child, item) for item in value)), None)
    for kind, (types, advice) in _TYPES.items():
        if isinstance(field, kind) and value is not None and type(value) not in types:
            return advice
    return None
