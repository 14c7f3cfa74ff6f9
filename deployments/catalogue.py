"""The model catalogue: the built-in entries, with administrators' beside or over them."""

from deployments.errors import Refused
from deployments.models import CatalogueEntry
from deployments.weights.catalogue import CATALOGUE
from deployments.weights.facts import ModelFacts

BUILT_IN = {entry.title.lower(): entry for entry in CATALOGUE.values()}


def entries() -> list[CatalogueEntry]:
    return [entry for entry in _by_name().values() if not entry.removed]


def entry_for(model: str) -> CatalogueEntry | None:
    return {entry.model: entry for entry in entries()}.get(model)


def model_named(name: object, path: str) -> object:
    """The hub id or folder that an entry's name stands for. Anything else is left as it is."""
    if not isinstance(name, str) or "/" in name:
        return name
    entry = _by_name().get(name.strip().lower())
    if entry and entry.removed:
        raise Refused.field(
            path, f"{entry} was removed from the catalogue. Choose another, or give a hub id."
        )
    return entry.model if entry else name


def with_parsers(facts: ModelFacts, source: CatalogueEntry | ModelFacts | None) -> ModelFacts:
    kinds = ("tool_call_parser", "reasoning_parser")
    return facts.model_copy(update={kind: getattr(source, kind, None) or None for kind in kinds})


def _by_name() -> dict[str, CatalogueEntry]:
    built_in = {
        name: CatalogueEntry(
            name=entry.title,
            model=entry.id,
            family=entry.family,
            summary=entry.summary,
            tool_call_parser=entry.tool_call_parser or "",
            reasoning_parser=entry.reasoning_parser or "",
        )
        for name, entry in BUILT_IN.items()
    }
    return built_in | {entry.name.lower(): entry for entry in CatalogueEntry.objects.all()}
