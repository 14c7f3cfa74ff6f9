"""Setting a password. It ends the user's sessions elsewhere, and leaves their API tokens."""

import secrets

from django.contrib.auth import password_validation, update_session_auth_hash
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest

from console import throttle
from console.access import user_of
from deployments import audit
from deployments.errors import Refused


def change_own_password(request: HttpRequest, current: str, new: str) -> None:
    """Throttled like signing in, or a stolen session could guess at the password freely."""
    user = user_of(request)
    if not throttle.check_password(request, user.username, current):
        raise Refused.field("current_password", "This is not your password.")
    _check(user, new, "new_password")
    _store(user, new, "password.change")
    if request.session.session_key:
        update_session_auth_hash(request, user)


def set_password(user: User, text: str, field: str = "password") -> None:
    """For an administrator, who helps someone in."""
    _check(user, text, field)
    _store(user, text, "password.set")
    throttle.lift_lockouts()


def new_password(user: User) -> str:
    _store(user, text := secrets.token_hex(10), "password.set")
    throttle.lift_lockouts()
    return text


def _check(user: User, text: str, field: str) -> None:
    try:
        password_validation.validate_password(text, user)
    except ValidationError as error:
        raise Refused({field: error.messages}) from None


def _store(user: User, text: str, action: str) -> None:
    user.set_password(text)  # slow, so not while holding the database
    with transaction.atomic():
        user.save(update_fields=["password"])
        audit.record(action, user.username)
