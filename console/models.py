"""What the console stores for its users."""

import hashlib
import secrets
import uuid
from datetime import datetime

from django.contrib.auth.models import User
from django.db import models

from deployments.models import Service, Workspace
from deployments.models.credentials import Credential


class ApiToken(Credential):
    user = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=64, default="")

    @classmethod
    def issue(cls, user: User, name: str = "", expires_at: datetime | None = None) -> str:
        text = f"kwt-{secrets.token_urlsafe(32)}"
        user.api_tokens.create(
            name=name, digest=_digest(text), hint=text[:9], expires_at=expires_at
        )
        return text

    @classmethod
    def find(cls, text: str) -> ApiToken | None:
        return cls.objects.select_related("user").filter(digest=_digest(text)).first()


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
