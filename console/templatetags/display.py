"""Filters and tags that every template has."""

import time

from django import template

from console.bars import Segment, side_by_side, stack
from deployments.history.counts import Lookups, Times, Tokens
from deployments.units import show_duration, show_size, write_duration

register = template.Library()
register.filter("size", show_size)
register.filter("duration", write_duration)
register.filter("time_taken", show_duration)


@register.filter
def count(number: int) -> str:
    return f"{number:,}"


@register.filter
def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


@register.filter
def by_tier(tokens: Tokens) -> list[Segment]:
    return stack(tokens.by_source)


@register.filter
def by_outcome(lookups: Lookups) -> list[Segment]:
    return stack(lookups.hits_by_source | {"missed": lookups.missed})


@register.filter
def filled(used: int, limit: int) -> list[Segment]:
    return stack({"used": used, "free": max(0, limit - used)})


@register.filter
def histogram(times: Times) -> list[Segment]:
    labels = [f"≤ {show_duration(bound)}" for bound in times.bounds]
    counts = [bucket.count for bucket in times.buckets]
    return side_by_side(dict(zip([*labels, "Longer"], counts, strict=True)))


@register.filter
def age(unix_time: float) -> str:
    return show_duration(max(1, int(time.time() - unix_time)))


@register.inclusion_tag("parts/icon.html")
def icon(name: str) -> dict[str, str]:
    return {"name": name}


@register.inclusion_tag("parts/status.html")
def status(name: str) -> dict[str, str]:
    return {"name": name}


@register.inclusion_tag("parts/snippet.html")
def snippet(text: str, name: str) -> dict[str, str]:
    return {"text": text, "name": name}
