"""Checks passwords, and has django-axes count the wrong ones.

They count against a user name at one address. Many people can share one, so a browser in which
that user has signed in before is counted by itself, where no stranger can reach.
"""

import secrets
from datetime import timedelta
from typing import Any

from axes.handlers.proxy import AxesProxyHandler
from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from deployments import audit

MOST_FOR_A_NAME = 5
MOST_FOR_AN_ADDRESS = 25  # each costs a third of a second of a core
MOST_FOR_A_NAME_IN_ALL = 100  # from all addresses together, since one caller can have many

_KNOWN_FOR = timedelta(days=365)


class LockedOut(Exception):
    def __init__(self) -> None:
        self.seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
        super().__init__(f"Too many wrong passwords. Try again in {self.seconds // 60} minutes.")


def check_password(request: HttpRequest, username: str, password: str) -> User | None:
    """While locked out, an attempt is not checked, stored or counted."""
    if not AxesProxyHandler.is_allowed(request, {"username": username}):
        raise LockedOut
    if user := authenticate(request, username=username, password=password):
        return user
    is_locked = getattr(request, "axes_locked_out", False)
    # What names no user may be a password typed into the wrong box.
    subject = username if User.objects.filter(username=username).exists() else "an unknown name"
    audit.record(audit.FAILED_SIGN_IN, subject, origin(request) + " Locked out." * is_locked)
    if is_locked:
        raise LockedOut
    return None


def origin(request: HttpRequest) -> str:
    return f"From {request.META.get('REMOTE_ADDR')}."


def remember_browser(request: HttpRequest, response: HttpResponse, username: str) -> None:
    response.set_signed_cookie(
        settings.KEEPWARM_BROWSER_COOKIE,
        _known_browser(request, username) or secrets.token_hex(16),
        salt=username,
        max_age=_KNOWN_FOR,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def lift_lockouts() -> None:
    AxesProxyHandler.reset_attempts()


def counted_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """For axes. It stores the name, so this is a keyed digest of what was typed."""
    username = _typed_name(credentials)
    return settings.HOME.password(f"sign-in {_known_browser(request, username)} {username}")


def failure_limit(request: HttpRequest, credentials: dict[str, Any] | None) -> int:
    """For axes. An address that tries name after name has no attempt left for any."""
    if _known_browser(request, _typed_name(credentials)):
        return MOST_FOR_A_NAME
    has_tries = (
        _failures(ip_address=request.META.get("REMOTE_ADDR")) < MOST_FOR_AN_ADDRESS
        and _failures(username=counted_name(request, credentials)) < MOST_FOR_A_NAME_IN_ALL
    )
    return MOST_FOR_A_NAME if has_tries else 0


def _failures(**whose: object) -> int:
    since = timezone.now() - settings.AXES_COOLOFF_TIME
    recent = AccessAttempt.objects.filter(attempt_time__gte=since, **whose)
    return int(recent.aggregate(sum=Sum("failures_since_start", default=0))["sum"])


def _typed_name(credentials: dict[str, Any] | None) -> str:
    return str((credentials or {}).get("username") or "")


def _known_browser(request: HttpRequest, username: str) -> str | None:
    cookie = settings.KEEPWARM_BROWSER_COOKIE
    return request.get_signed_cookie(cookie, None, salt=username, max_age=_KNOWN_FOR)
