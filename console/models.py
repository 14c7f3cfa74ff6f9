"""What the console stores for its users."""

import hashlib
import secrets
import uuid

from django.contrib.auth.models import User
from django.db import models

from deployments.models import Service, Workspace


class ApiToken(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=12)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.hint}…"

    @classmethod
    def issue(cls, user: User) -> str:
        text = f"kwt-{secrets.token_urlsafe(32)}"
        cls.objects.create(user=user, digest=_digest(text), hint=text[:9])
        return text

    @classmethod
    def owner_of(cls, text: str) -> User | None:
        return User.objects.filter(api_tokens__digest=_digest(text), is_active=True).first()


class Draft(models.Model):
    """One run through the wizard."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    values = models.JSONField(default=dict)  # as typed, by the spec's dotted paths
    edits = models.ForeignKey(Service, models.CASCADE, null=True, related_name="+")
    deployed = models.ForeignKey(Service, models.CASCADE, null=True, related_name="+")
    key_shown = models.BooleanField(default=False)
    saved_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return str(self.id)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
