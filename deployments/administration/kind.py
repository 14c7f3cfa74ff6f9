"""Creates, changes and deletes one kind of thing. Pages and the REST API both call this."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar

from django.db import models, transaction
from django.utils.text import capfirst, slugify
from pydantic import AfterValidator

from deployments import audit
from deployments.errors import Conflict, Refused
from deployments.models import Region, Workspace
from deployments.spec.fields import AnyCase, Section

Values = dict[str, Any]  # by field, as the REST API gives and takes them

_NAMED_USERS = 3


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        raise ValueError("Use up to 40 letters, digits, hyphens and underscores: team-a.")
    return name


Name = Annotated[str, AnyCase, AfterValidator(_check_name)]


class Kind[Parent, Row: models.Model, Settings: Section](ABC):
    """`parent` is the place that holds them; for those that none holds, the user who asks."""

    noun: ClassVar[str]
    settings: ClassVar[type[Section]]  # what people set
    shown: ClassVar[type[Section]]  # what `described` gives
    fixed: ClassVar[tuple[str, ...]] = ("name",)

    def __init__(self, parent: Parent) -> None:
        self.parent = parent

    @abstractmethod
    def rows(self) -> models.QuerySet[Row] | Sequence[Row]: ...

    def find(self, name: str) -> Row | None:
        return next((row for row in self.rows() if str(row).lower() == name.lower()), None)

    def values(self, row: Row) -> Values:
        return {field: getattr(row, field) for field in self.settings.model_fields}

    def described(self, rows: Iterable[Row]) -> list[Values]:
        """Their values and what follows from them, in a constant number of queries."""
        return [self.values(row) for row in rows]

    def is_changeable(self, row: Row) -> bool:
        return True

    def create(self, document: object) -> Row:
        settings = self._parse(fields_of(document))
        name = settings.model_dump()["name"]
        with _locked():
            if self.find(name):
                raise Refused.field("name", f"There is already a {self.noun} named {name}.")
            row = self._new(settings)
            self._store(row, settings)
            given = {field: value for field, value in self.values(row).items() if field != "name"}
            self._record("create", row, (f"{f} {_text(value)}" for f, value in given.items()))
        return row

    def change(self, row: Row, patch: object) -> Row:
        # What is only shown may be sent back, so that a reply can be edited and returned.
        only_shown = self.shown.model_fields.keys() - self.settings.model_fields.keys()
        changes = {k: value for k, value in fields_of(patch).items() if k not in only_shown}
        with _locked():
            row = self._as_stored(row)
            before = self.values(row)
            settings = self._parse(before | changes)
            for field in self.fixed:
                if getattr(settings, field) != before[field]:
                    raise Refused.field(field, f"This cannot be changed. Add a new {self.noun}.")
            self._store(row, settings)
            if differences := [
                f"{field} from {_text(before[field])} to {_text(value)}"
                for field, value in self.values(row).items()
                if value != before[field]
            ]:
                self._record("update", row, differences)
        return row

    def delete(self, row: Row) -> None:
        with _locked():
            row = self._as_stored(row)
            if users := self._users(row):
                raise Conflict(f"{capfirst(self.noun)} {row} is in use by {users}.")
            self._record("delete", row, ())
            self._remove(row)

    @abstractmethod
    def _new(self, settings: Settings) -> Row:
        """Not yet saved, with the fields that cannot be changed later."""

    @abstractmethod
    def _store(self, row: Row, settings: Settings) -> None:
        """Checks the settings against what else there is, and saves them. Raising undoes it."""

    def _users(self, row: Row) -> str:
        return users_of(row)

    def _remove(self, row: Row) -> None:
        row.delete()

    def _parse(self, document: Values) -> Settings:
        return self.settings.parse(document)  # type: ignore[return-value]

    def _name(self, row: Row) -> str:
        return str(row)

    def _subject(self, row: Row) -> str:
        return self._name(row)

    def _workspace(self, row: Row) -> Workspace | None:
        """Whose audit log shows the change."""
        return None

    def _as_stored(self, row: Row) -> Row:
        if not (stored := self.find(self._name(row))):
            raise Conflict(f"Someone deleted {self.noun} {self._name(row)} just now.")
        if not self.is_changeable(stored):
            raise Conflict(f"{stored} is built in. Add a {self.noun} of your own instead.")
        return stored

    def _record(self, verb: str, row: Row, details: Iterable[str]) -> None:
        action = f"{slugify(self.noun)}.{verb}"
        audit.record(action, self._subject(row), "; ".join(details), self._workspace(row))


def users_of(row: models.Model, only: type[models.Model] | None = None) -> str:
    """What keeps it from being deleted, in words. Empty if nothing does."""
    found = []
    for relation in row._meta.related_objects:
        if relation.on_delete is models.PROTECT and only in (None, relation.related_model):
            users = getattr(row, str(relation.get_accessor_name()))
            if count := users.count():
                names = [*users.values_list("name", flat=True)[:_NAMED_USERS]]
                more = f" and {count - len(names):,} more" if count > len(names) else ""
                meta = users.model._meta
                noun = meta.verbose_name if count == 1 else meta.verbose_name_plural
                found.append(f"{noun} {', '.join(names)}{more}")
    return "; ".join(found)


@contextmanager
def _locked() -> Iterator[None]:
    """Takes every region's lock, which keeps out deploys and other administrators alike."""
    with transaction.atomic():
        list(Region.objects.select_for_update().order_by("pk"))
        yield


def fields_of(document: object) -> Values:
    if not isinstance(document, Mapping):
        raise Refused.field("body", "Send a mapping of fields.")
    return dict(document)


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
