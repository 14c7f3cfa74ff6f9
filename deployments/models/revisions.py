"""Each spec that a service has had."""

from functools import cached_property
from typing import Any, TypedDict

from django.db import models

from deployments.models.services import Service
from deployments.spec import ServiceSpec


class Change(TypedDict):
    path: str
    before: Any
    after: Any


class Revision(models.Model):
    service = models.ForeignKey(Service, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    at = models.DateTimeField(auto_now_add=True)
    author = models.CharField(max_length=150)
    summary = models.CharField(max_length=80)
    changes = models.JSONField()  # against the revision before; for the first, the defaults

    # As the service had them. With these, a rollback need not ask the hub.
    spec_document = models.JSONField()
    model_document = models.JSONField()
    embedder_document = models.JSONField(null=True)
    asked_revision = models.TextField(default="")

    class Meta:
        ordering = ["-number"]
        unique_together = [("service", "number")]

    def __str__(self) -> str:
        return f"revision {self.number}"

    @cached_property
    def spec(self) -> ServiceSpec:
        return ServiceSpec.model_validate(self.spec_document)
