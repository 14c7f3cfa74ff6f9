"""The console's menu, with only the pages that the user may open."""

from typing import Any, NamedTuple

from django import template
from django.urls import reverse

from console.access import Role, user_of
from deployments.models import Workspace

register = template.Library()


class Entry(NamedTuple):
    page: str
    title: str
    icon: str


_EVERYONE = [Entry("home", "Workspaces", "folder")]
_MEMBER = [
    Entry("services", "Inference Service", "server-2"),
    Entry("dashboard", "Cache dashboard", "chart-area-line"),
    Entry("workspace-settings", "Workspace settings", "users"),
]
_WORKSPACE_ADMIN = [
    Entry("workspace-secrets", "Secrets", "lock"),
    Entry("workspace-audit", "Audit log", "history"),
]
_ADMINISTRATOR = [
    Entry("overall-dashboard", "Overall dashboard", "chart-bar"),
    Entry("administration", "Administration", "settings"),
    Entry("audit", "Full audit log", "history"),
]
_ACCOUNT = [
    Entry("tokens", "API tokens", "key"),
    Entry("api-docs", "API reference", "book-2"),
    Entry("password", "Password", "shield-lock"),
]


@register.inclusion_tag("parts/menu.html", takes_context=True)
def menu(context: template.RequestContext) -> dict[str, Any]:
    user, workspace = user_of(context.request), context.get("workspace")
    groups = {"": _linked(_EVERYONE)}
    if isinstance(workspace, Workspace):
        entries = _MEMBER + (_WORKSPACE_ADMIN if workspace.grants(user, Role.ADMIN) else [])
        groups[f"Workspace {workspace.name}"] = _linked(entries, workspace.name)
    if user.is_superuser:
        groups["All workspaces"] = _linked(_ADMINISTRATOR)
    groups["Your account"] = _linked(_ACCOUNT)
    match = context.request.resolver_match
    return {"groups": groups, "section": context.get("section") or (match and match.url_name)}


def _linked(entries: list[Entry], *arguments: str) -> list[tuple[Entry, str]]:
    return [(entry, reverse(entry.page, args=arguments)) for entry in entries]
