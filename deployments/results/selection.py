"""Which entries someone means. Nothing unclear is taken for all of them."""

import re
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from deployments.errors import Refused
from deployments.spec.fields import Section
from router.results.config import TAG

_KEY_DIGITS = 32
_KEY = re.compile(r"""(["']?)([0-9a-f]{1,32})\1""")
_IN_HEADER = re.compile(r"\bkey=([^;\s]*)")


def _tenant(tenant: str) -> str:
    if not (0 < len(tenant) <= 64 and tenant.isprintable()):
        raise ValueError("Give a tenant's name, as its keys show it.")
    return tenant


def _tag(tag: str) -> str:
    if not re.fullmatch(TAG, tag, re.ASCII):
        raise ValueError("Give one tag, of 1 to 64 letters, digits and _ . : @ / -")
    return tag


def _start_of_key(typed: str) -> str:
    # The rest of the Cache-Status header may have been copied with it.
    key, *others = _IN_HEADER.findall(typed) or [typed]
    if others or not (found := _KEY.fullmatch(key.lower())):
        raise ValueError(f"A key is the {_KEY_DIGITS} hexadecimal digits that Cache-Status shows.")
    return found[2]


def _whole_key(key: str) -> str:
    if len(key) < _KEY_DIGITS:
        raise ValueError(f"Give all {_KEY_DIGITS} digits of the key, not {len(key)}.")
    return key


_KeyStart = Annotated[str, Field(max_length=512), AfterValidator(_start_of_key)]


class EntryFilter(Section):
    """An entry must have all that is given."""

    tenant: Annotated[str, AfterValidator(_tenant)] = ""
    tag: Annotated[str, AfterValidator(_tag)] = ""
    key: _KeyStart = ""

    @classmethod
    def of(cls, document: object) -> Self:
        if not isinstance(document, Mapping):
            raise Refused.field("detail", "Send a tenant, a tag or a key, or {} for everything.")
        if nulls := [name for name in cls.model_fields if document.get(name, "") is None]:
            raise Refused({name: ["Give a value, or leave the field out."] for name in nulls})
        return cls.parse(document)

    def __str__(self) -> str:
        named = [f"{name} {value}" for name, value in self if value]
        return f"the entries with {' and '.join(named)}" if named else "all entries"


class Selection(EntryFilter):
    """An entry must have all that is given. `{}` selects everything."""

    key: Annotated[_KeyStart, AfterValidator(_whole_key)] = ""

    @property
    def is_everything(self) -> bool:
        return not (self.tenant or self.tag or self.key)
