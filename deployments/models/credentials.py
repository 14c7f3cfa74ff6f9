"""What lets callers in, kept as digests, and what lets Keepwarm into the hub, kept encrypted."""

from django.db import models
from django.utils import timezone

from deployments.models.places import Workspace
from deployments.models.services import Service


class Credential(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=12)  # its first characters, to tell it from others
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.hint}…"

    @property
    def expired(self) -> bool:
        return bool(self.expires_at and self.expires_at <= timezone.now())


class EndpointKey(Credential):
    service = models.ForeignKey(Service, models.CASCADE, related_name="keys")
    tenant = models.CharField(max_length=64)
    requests_per_minute = models.PositiveIntegerField(null=True)


class HubToken(models.Model):
    workspace = models.OneToOneField(Workspace, models.CASCADE, related_name="+")
    encrypted = models.TextField()
    set_at = models.DateTimeField(auto_now=True)
    set_by = models.CharField(max_length=150)

    def __str__(self) -> str:
        return f"The hub token of {self.workspace}"
