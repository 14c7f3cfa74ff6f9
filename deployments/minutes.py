"""The minutes by which figures are stored."""

from datetime import datetime, timedelta

from django.utils import timezone


def this_minute() -> datetime:
    return timezone.now().replace(second=0, microsecond=0)


def last_minutes(count: int) -> list[datetime]:
    last = this_minute()
    return [last - timedelta(minutes=ago) for ago in reversed(range(count))]
