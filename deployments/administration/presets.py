"""The model catalogue and templates. Services keep copies, so no change here reaches one."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from django.contrib.auth.models import User
from pydantic import AfterValidator, Field

from deployments import catalogue, templates
from deployments.administration.kind import Kind, Name, Values
from deployments.errors import Refused
from deployments.models import CatalogueEntry, Template, Workspace
from deployments.spec import parse_spec
from deployments.spec.fields import Section, Text, text_up_to
from deployments.spec.service import Parser
from deployments.weights.catalogue import CATALOGUE, canonical_model
from deployments.weights.lookup import look_up

_WORD = r"[A-Za-z0-9][A-Za-z0-9._-]{0,95}"
_FROM_BUILT_IN = ("family", "summary", "tool_call_parser", "reasoning_parser")
_OF_ONE_SERVICE = ("name", "model", "revision")


def _check_entry_name(name: str) -> str:
    if not re.fullmatch(_WORD, name):
        raise ValueError("Use up to 96 letters, digits, dots, hyphens and underscores: Qwen3-8B.")
    return name


def _check_model(model: str) -> str:
    model = canonical_model(model)
    if not (model.startswith("/") or re.fullmatch(f"({_WORD}/)?{_WORD}", model)):
        raise ValueError("Give a hub id, such as Qwen/Qwen3-8B, or a folder's absolute path.")
    return model


class CatalogueSettings(Section):
    model: Annotated[Text, AfterValidator(_check_model)] = Field(
        description="A hub id, or a folder under a model root."
    )
    name: Annotated[str, AfterValidator(_check_entry_name)] | None = Field(
        None, description="A spec's model may give this. Left out, the model's last word."
    )
    family: Annotated[str, text_up_to(40)] | None = Field(
        None, description="The heading that it has in the wizard."
    )
    summary: Annotated[str, text_up_to(120)] | None = Field(None, description="What it is for.")
    tool_call_parser: Parser | None = Field(None, description="Reads tool calls out of answers.")
    reasoning_parser: Parser | None = Field(None, description="Separates reasoning from answers.")


class ShownCatalogueEntry(CatalogueSettings):
    built_in: bool = Field(description="It comes with Keepwarm, and has not been changed.")


class Catalogue(Kind[User, CatalogueEntry, CatalogueSettings]):
    noun, settings, shown = "catalogue entry", CatalogueSettings, ShownCatalogueEntry

    def rows(self) -> list[CatalogueEntry]:
        entries = catalogue.entries() if _may_read(self.parent) else []
        return sorted(entries, key=lambda entry: not entry.pk)

    def values(self, row: CatalogueEntry) -> Values:
        return {field: value or None for field, value in super().values(row).items()}

    def described(self, rows: Iterable[CatalogueEntry]) -> list[Values]:
        return [self.values(row) | {"built_in": not row.pk} for row in rows]

    def _parse(self, document: Values) -> CatalogueSettings:
        """A built-in model brings what is left out, so adding one again restores it."""
        given = super()._parse(document)
        defaults = {"name": given.model.rstrip("/").rpartition("/")[2], "family": "Your models"}
        if known := CATALOGUE.get(given.model):
            defaults |= {field: getattr(known, field) for field in _FROM_BUILT_IN}
        return super()._parse(defaults | given.model_dump(exclude_none=True))

    def _new(self, settings: CatalogueSettings) -> CatalogueEntry:
        CatalogueEntry.objects.filter(name__iexact=settings.name, removed=True).delete()
        return CatalogueEntry(name=str(settings.name))

    def _store(self, row: CatalogueEntry, settings: CatalogueSettings) -> None:
        if row.model != settings.model:
            other = catalogue.entry_for(settings.model)
            if other and other.name.lower() != row.name.lower():
                raise Refused.field("model", f"Entry {other} already offers this model.")
            if settings.model.startswith("/"):  # a hub's model may need a workspace's token
                look_up(settings.model, None)
        for field in ("model", *_FROM_BUILT_IN):
            setattr(row, field, getattr(settings, field) or "")
        row.save()

    def _remove(self, row: CatalogueEntry) -> None:
        if row.name.lower() in catalogue.BUILT_IN:
            row.removed = True
            row.save()
        else:
            row.delete()


class TemplateSettings(Section):
    name: Name = Field(description="As a spec's template gives it.")
    summary: Annotated[str, text_up_to(120)] | None = Field(None, description="What it is for.")
    spec: dict[str, Any] = Field(
        description="Any of a spec's fields but name, model and revision. "
        "Services that exist keep the values that they were deployed with."
    )


class ShownTemplate(TemplateSettings):
    built_in: bool


class Templates(Kind[User, Template, TemplateSettings]):
    noun, settings, shown = "template", TemplateSettings, ShownTemplate

    def rows(self) -> list[Template]:
        return templates.offered() if _may_read(self.parent) else []

    def values(self, row: Template) -> Values:
        return super().values(row) | {"summary": row.summary or None}

    def described(self, rows: Iterable[Template]) -> list[Values]:
        return [self.values(row) | {"built_in": not row.pk} for row in rows]

    def is_changeable(self, row: Template) -> bool:
        return bool(row.pk)

    def _new(self, settings: TemplateSettings) -> Template:
        return Template(name=settings.name)

    def _store(self, row: Template, settings: TemplateSettings) -> None:
        row.summary, row.spec = settings.summary or "", _checked(settings.spec)
        row.save()


def _checked(values: Values) -> Values:
    if own := [field for field in _OF_ONE_SERVICE if field in values]:
        raise Refused.field("spec", f"Leave out {' and '.join(own)}: each service gives its own.")
    try:
        spec = parse_spec({"name": "any", "model": "any"} | values)
    except Refused as refusal:
        raise Refused({"spec": refusal.lines}) from None
    return spec.model_dump(mode="json", exclude_unset=True, exclude=set(_OF_ONE_SERVICE))


def _may_read(user: User) -> bool:
    return user.is_superuser or Workspace.objects.visible_to(user).exists()
