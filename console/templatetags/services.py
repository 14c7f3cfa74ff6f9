"""Tags and filters of a service's pages."""

import json
from typing import Any

from django import template

from console.examples import port_forward
from deployments.proposals import name_for_clone

register = template.Library()
register.filter(name_for_clone)
register.filter(port_forward)

# Titles by page name.
_TABS = {
    "Use": {"service": "Overview", "playground": "Playground", "keys": "Keys"},
    "Cache": {
        "monitoring": "Monitoring",
        "misses": "Misses",
        "results": "Result cache",
        "inspector": "Inspector",
    },
    "Run": {"pods": "Pods", "logs": "Logs", "events": "Events", "settings": "Settings"},
}
_SHOWN_UNDER = {"revision": "settings"}


@register.inclusion_tag("services/_tabs.html", takes_context=True)
def service_tabs(context: template.RequestContext) -> dict[str, Any]:
    match = context.request.resolver_match
    page = str(match and match.url_name)
    is_tab = any(page in group for group in _TABS.values())
    current = page if is_tab else _SHOWN_UNDER.get(page, context["tab"])
    return {"groups": _TABS, "current": current, "service": context["service"]}


@register.filter
def spec_value(value: object) -> str:
    if value is None:
        return "not set"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
