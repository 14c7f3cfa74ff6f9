"""How the dashboards write their numbers."""

from django import template

from console.bars import Segment, stack
from deployments.history.counts import Times, Traffic
from deployments.history.misses import Cause
from deployments.history.windows import DAY, HOUR, MINUTE

register = template.Library()


@register.filter
def compact(number: float) -> str:
    """Three digits at most, beyond ten thousand."""
    for letter, factor in (("T", 1e12), ("B", 1e9), ("M", 1e6), ("K", 1e3)):
        if number >= max(10_000, 0.9995 * factor):
            return f"{number / factor:.3g}{letter}" if number < 999e12 else f"{number:.2e}"
    return f"{number:,.0f}"


@register.filter
def seconds(amount: float | None) -> str:
    if amount is None:
        return "–"
    for unit, factor in (("days", DAY), ("h", HOUR), ("min", MINUTE), ("s", 1), ("ms", 1e-3)):
        if amount >= factor * (2 if factor > 1 else 1):
            number = amount / factor
            return f"{number:,.{0 if number >= 100 or unit == 'ms' else 1}f} {unit}"
    return "< 1 ms" if amount else "0 s"


@register.filter
def times_sooner(hit: Times, miss: Times) -> str:
    """Empty unless it is worth saying."""
    ratio = miss.p50 / hit.p50 if hit.p50 and miss.p50 else 0
    return f"{ratio:.{0 if ratio >= 10 else 1}f}×" if ratio >= 1.1 else ""


@register.filter
def by_cached(traffic: Traffic) -> list[Segment]:
    cached = traffic.cached_tokens
    return stack({"cached": cached, "computed": max(0, traffic.prompt_tokens - cached)})


@register.filter
def by_cause(causes: list[Cause]) -> list[Segment]:
    return stack({cause.name: cause.tokens for cause in causes})
