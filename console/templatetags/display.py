"""Filters and tags that every template has."""

from collections.abc import Iterable
from dataclasses import asdict

from django import template

from console.bars import Segment, stack
from deployments.models import Pod, Role, Status
from deployments.units import show_size
from deployments.usage import Tokens

register = template.Library()
register.filter("size", show_size)


@register.filter
def count(number: int) -> str:
    return f"{number:,}"


@register.filter
def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


@register.filter
def by_tier(tokens: Tokens) -> list[Segment]:
    return stack(asdict(tokens))


@register.filter
def ready_engines(pods: Iterable[Pod]) -> int:
    return sum(pod.role == Role.INFERENCE and pod.status == Status.RUNNING for pod in pods)


@register.inclusion_tag("parts/icon.html")
def icon(name: str) -> dict[str, str]:
    return {"name": name}


@register.inclusion_tag("parts/status.html")
def status(name: str) -> dict[str, str]:
    return {"name": name}


@register.inclusion_tag("parts/snippet.html")
def snippet(text: str, name: str) -> dict[str, str]:
    return {"text": text, "name": name}
