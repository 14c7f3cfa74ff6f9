"""When a key or a token stops working. None is never."""

from datetime import UTC, datetime, timedelta

from django.utils import timezone

from deployments.errors import FieldErrors, Refused
from deployments.units import parse_duration

_LONGEST = timedelta(days=36_500)


def after(duration: str) -> datetime | None:
    """`duration` is as typed, such as 30d, or empty for never."""
    try:
        seconds = parse_duration(duration) if duration else None
    except ValueError as error:
        raise Refused.field("expires_at", str(error)) from None
    if seconds is None:
        return None
    return timezone.now() + timedelta(seconds=min(seconds, _LONGEST.total_seconds()))


def faults(expires_at: datetime | None) -> FieldErrors:
    if expires_at and expires_at <= timezone.now():
        return {"expires_at": ["This time has passed. Give a later one, or none for no expiry."]}
    return {}


def describe(expires_at: datetime | None) -> str:
    if not expires_at:
        return "Never expires."
    return f"Expires {expires_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC."
