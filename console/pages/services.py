"""The frame of a service's pages: its heading, its tabs, and the poll that keeps both live."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.template import TemplateDoesNotExist
from django.template.loader import get_template
from django.urls import reverse
from django.views.decorators.http import require_GET
from django_htmx.http import HttpResponseClientRedirect

from console import live
from console.access import find_service, user_of
from deployments.models import Service

View = Callable[..., HttpResponse]
Facts = Callable[[HttpRequest, Service], object]

_VERSIONS = "SERVICE_VERSIONS"  # in request.META: the heading's and the tab's


@dataclass(frozen=True)
class _Refresh:
    facts: Facts | None = None
    max_age: float | None = None

    def version(self, request: HttpRequest, service: Service, held: str) -> str:
        own = self.facts(request, service) if self.facts else None
        return live.version(held, (service.generation, service.status, own), self.max_age)


def live_tab(facts: Facts | None = None, max_age: float | None = None) -> Callable[[View], View]:
    """Goes below `service_page`. Besides these, a new status or spec has the tab drawn again."""

    def mark(view: View) -> View:
        view.__dict__["refresh"] = _Refresh(facts, max_age)
        return view

    return mark


def service_page(view: View) -> View:
    """Finds the service, and answers a poll itself unless the tab has to be drawn again."""
    refresh: _Refresh = getattr(view, "refresh", _Refresh(max_age=5))

    def found(request: HttpRequest, workspace: str, name: str, **rest: Any) -> HttpResponse:
        try:
            service = find_service(request, workspace, name)
        except Http404:
            if "HX-Request" not in request.headers:
                raise
            return HttpResponseClientRedirect(reverse("services", args=[workspace]))  # deleted
        held_heading, is_poll, held_tab = request.headers.get(live.HEADER, "").partition("/")
        shown = service.generation, service.intent, service.status, service.reason, service.progress
        heading = live.version(held_heading, shown)
        tab = refresh.version(request, service, held_tab) if held_tab or not is_poll else ""
        request.META[_VERSIONS] = heading, tab
        if not is_poll or tab != held_tab:
            return view(request, service, **rest)
        if heading == held_heading:
            return HttpResponse(status=204)
        return _render(request, service, "_refresh", f"{heading}/{tab}", {})

    return found


def render_service(
    request: HttpRequest, service: Service, tab: str, context: dict[str, Any]
) -> HttpResponse:
    """A tab of the service's page, or only its live parts when htmx asks."""
    heading, tab_version = request.META.get(_VERSIONS, ("", "unknown"))
    live_part = _if_it_exists(f"services/_{tab}.html")
    context |= {"tab": tab, "live_part": live_part}
    if not live_part:
        tab_version = ""
        context["poll_url"] = reverse("service-state", args=[service.workspace.name, service.name])
    template = "_refresh" if "HX-Request" in request.headers else tab
    return _render(request, service, template, f"{heading}/{tab_version}", context)


@require_GET
@service_page
def state(request: HttpRequest, service: Service) -> HttpResponse:
    context = {"workspace": service.workspace, "service": service}
    return render(request, "services/_state.html", context)


def _render(
    request: HttpRequest, service: Service, template: str, version: str, context: dict[str, Any]
) -> HttpResponse:
    context |= {
        "section": "services",
        "workspace": service.workspace,
        "may_write": service.workspace.is_writable_by(user_of(request)),
        "service": service,
        "service_version": version,
    }
    response = render(request, f"services/{template}.html", context)
    response[live.HEADER] = version
    return response


def _if_it_exists(template: str) -> str | None:
    try:
        get_template(template)
    except TemplateDoesNotExist:
        return None
    return template
