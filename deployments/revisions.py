"""Compares specs, and keeps the list of those that a service has had."""

import json

from deployments import audit
from deployments.models import Service
from deployments.models.revisions import Change
from deployments.spec import ServiceSpec

KEPT_REVISIONS = 200


def changes_between(before: ServiceSpec | None, after: ServiceSpec) -> list[Change]:
    """With no `before`, what `after` sets to other than the default."""
    old = (before or ServiceSpec.model_construct(name="", model="")).values()
    return [
        Change(path=path, before=old[path] if before else None, after=value)
        for path, value in after.values().items()
        if value != old[path]
    ]


def in_words(change: Change) -> str:
    old, new = (json.dumps(v, ensure_ascii=False) for v in (change["before"], change["after"]))
    return f"Changed {change['path']} from {old} to {new}."


def record(service: Service, summary: str, changes: list[Change]) -> None:
    """Call it under the region's lock, and save the service afterwards."""
    service.revision += 1
    service.revisions.create(
        number=service.revision,
        author=audit.actor(),
        summary=summary,
        changes=changes,
        spec_document=service.spec_document,
        model_document=service.model_document,
        embedder_document=service.embedder_document,
        asked_revision=service.asked_revision,
    )
    service.revisions.filter(number__lte=service.revision - KEPT_REVISIONS).delete()
