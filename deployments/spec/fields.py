"""What the spec's sections are made of, and how their faults are told."""

import difflib
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails

from deployments import units
from deployments.errors import FieldErrors, Refused

_WHOLE = re.compile(r"\s*[-+]?[0-9_]+\s*")


def _lowercase(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _only_digits(value: object) -> object:
    # 128.000 is a thousand times more in some countries than in others.
    if isinstance(value, bool) or (isinstance(value, str) and not _WHOLE.fullmatch(value)):
        raise ValueError("Give a whole number in digits alone, such as 2 or 4096.")
    return value


def _check_printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("This holds an invisible character. Type it again.")
    return text


def at_least(least: int) -> AfterValidator:
    def check(size: int) -> int:
        if size < least:
            raise ValueError(f"Give at least {units.write_size(least)}.")
        return size

    return AfterValidator(check)


def text_up_to(length: int) -> AfterValidator:
    def check(text: str) -> str:
        if not 0 < len(text) <= length:
            raise ValueError(f"Use from 1 to {length} characters.")
        return _check_printable(text)

    return AfterValidator(check)


AnyCase = BeforeValidator(_lowercase)
Count = Annotated[int, BeforeValidator(_only_digits)]
Text = Annotated[str, Field(min_length=1, max_length=1024), AfterValidator(_check_printable)]
Size = Annotated[
    int,
    BeforeValidator(units.parse_size),
    PlainSerializer(units.write_size),
    WithJsonSchema({"type": "string", "examples": ["1GiB"]}),
]
Duration = Annotated[
    int,
    BeforeValidator(units.parse_duration),
    PlainSerializer(units.write_duration),
    WithJsonSchema({"type": "string", "examples": ["10m"]}),
]
RedisMemory = Annotated[Size, at_least(16 * units.MIB)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_default(cls, fields: object) -> object:
        if not isinstance(fields, Mapping):
            return fields
        return {k: v for k, v in fields.items() if v is not None or k not in cls.model_fields}

    @classmethod
    def parse(cls, document: Mapping[Any, object]) -> Self:
        try:
            return cls.model_validate(document)
        except ValidationError as invalid:
            errors: FieldErrors = {}
            for error in invalid.errors():
                path, holder = _located(error, cls)
                errors.setdefault(path or "spec", []).append(_message(error, holder, cls))
            raise Refused(errors) from None

    @classmethod
    def section_at(cls, path: str) -> type[Section]:
        """The section that holds the field at a dotted path."""
        section: Any = cls
        for name in path.split(".")[:-1]:
            section = section.model_fields[name].annotation
        return section  # type: ignore[no-any-return]


def _located(error: ErrorDetails, root: type[Section]) -> tuple[str, type[Section]]:
    """The faulty field's path, less positions and keys, and the section that holds the field."""
    names: list[str] = []
    holder, section = root, root
    for name in (part for part in error["loc"] if isinstance(part, str)):
        names.append(name)
        holder, field = section, section.model_fields.get(name)
        if not (inner := field and _section_in(field.annotation)):
            break
        section = inner
    return ".".join(names), holder


def _section_in(annotation: object) -> type[Section] | None:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _message(error: ErrorDetails, holder: type[Section], root: type[Section]) -> str:
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "missing":
            return "This is required."
        case "model_type" | "dict_type":
            return "Give a mapping of settings."
        case "tuple_type":
            return "Give a list."
        case "extra_forbidden":
            return f"Unknown field. {_hint(str(error['loc'][-1]), holder, root)}"
    return f"{error['msg']}."


def _hint(name: str, holder: type[Section], root: type[Section]) -> str:
    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text).lower()

    known, typed = {letters(field): field for field in holder.model_fields}, letters(name)
    # It may be in the wrong section, or written with a dot.
    places = [
        f"{field} under {parent}" if parent else f"{field} at the top level"
        for parent, field in _fields_in(root)
        if typed in (letters(field), letters(parent + field))
    ]
    if places and typed not in known:
        return f"Did you mean {' or '.join(places)}?"
    if nearest := difflib.get_close_matches(typed, known, n=1):
        return f"Did you mean {known[nearest[0]]}?"
    return f"Known: {', '.join(known.values())}."


def _fields_in(section: type[Section], parent: str = "") -> Iterator[tuple[str, str]]:
    for name, field in section.model_fields.items():
        yield parent, name
        if inner := _section_in(field.annotation):
            yield from _fields_in(inner, f"{parent}.{name}".lstrip("."))
