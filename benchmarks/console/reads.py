"""An address for each route in the URLconf, so that none goes unmeasured."""

from collections.abc import Iterator

from django.contrib.auth.models import User
from django.urls import URLPattern, URLResolver, get_resolver, reverse

from console.models import Draft
from console.wizard.steps import STEPS
from deployments.history.windows import RANGES
from deployments.models import Service

# What `name` means on the routes where it is not a service, by a part of the route's own name.
_NAMES = {
    **dict.fromkeys(("members", "users"), "user-0"),
    **dict.fromkeys(("workspaces", "groups", "vpcs", "vswitches"), "default"),
    "regions": "local",
    "catalogue": "Qwen3-8B",
    "templates": "single-machine",
}
_ASKING_A_CLUSTER = ("administration-regions-check", "api-region-check")  # there is none here
_RANGES = tuple(f"?range={each.name}" for each in RANGES)
_QUERIES = {
    **dict.fromkeys(("dashboard", "monitoring", "misses"), _RANGES),
    **dict.fromkeys(("services", "api-service-list"), ("", "?search=model-3", "?status=Running")),
    **dict.fromkeys(("audit", "audit-list"), ("", "?search=service-0003", "?actor=user-1")),
    **dict.fromkeys(("logs", "log-lines"), ("", "?search=step+17")),
}


def reads(user: User, service: Service) -> dict[str, list[str]]:
    """By the route's name. Those that take no GET are among them."""
    place = {"user": user, "workspace": service.workspace}
    draft = Draft.objects.create(**place, values={"name": "drafted", "model": service.spec.model})
    finished = Draft.objects.create(**place, deployed=service, key_shown=True)
    found = {}
    for pattern in _patterns(get_resolver()):
        route = str(pattern.name)
        known = {
            **{"workspace": "default", "region": "local", "vpc": "default", "number": 2},
            "name": next((_NAMES[part] for part in _NAMES if part in route), service.name),
            "pod": f"{service.name}-1",
            "draft_id": (finished if route == "deployed" else draft).pk,
        }
        arguments = {name: known.get(name, 1) for name in pattern.pattern.regex.groupindex}
        steps = [{"slug": step.slug} for step in STEPS] if route == "wizard" else [{}]
        queries = next((_QUERIES[end] for end in _QUERIES if route.endswith(end)), ("",))
        paths = (reverse(route, kwargs=arguments | step) for step in steps)
        found[route] = [path + query for path in paths for query in queries]
    return found


def _patterns(resolver: URLResolver) -> Iterator[URLPattern]:
    for entry in resolver.url_patterns:
        if isinstance(entry, URLResolver):
            yield from _patterns(entry)
        elif entry.name and entry.name not in _ASKING_A_CLUSTER:
            yield entry
