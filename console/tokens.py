"""API tokens. One acts as its owner, with the roles that the owner has at the time."""

from datetime import datetime

from django.contrib.auth.models import User
from django.db import transaction

from console.models import ApiToken
from deployments import audit, expiry
from deployments.errors import Refused


@transaction.atomic
def create_token(user: User, name: str, expires_at: datetime | None) -> tuple[ApiToken, str]:
    """The stored token, and its text."""
    errors = expiry.faults(expires_at)
    if not (0 < len(name := name.strip()) <= 64 and name.isprintable()):
        errors["name"] = ["Say in 1 to 64 characters what it is for, such as deploy pipeline."]
    if errors:
        raise Refused(errors)
    token = ApiToken.find(text := ApiToken.issue(user, name, expires_at))
    assert token
    _record("token.create", token)
    return token, text


@transaction.atomic
def revoke_token(token: ApiToken) -> None:
    token.delete()
    _record("token.revoke", token)


def _record(action: str, token: ApiToken) -> None:
    detail = f"Token {token} of {token.user}. {expiry.describe(token.expires_at)}"
    audit.record(action, token.name, detail)
