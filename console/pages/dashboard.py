"""How the caches are doing, for a service, a workspace or everything, and why a service misses."""

import threading
from typing import Any

from cachetools import TTLCache, cached
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.http import require_GET

from console import charts
from console.access import find_workspace, require_administrator
from console.pages.services import render_service, service_page
from deployments.errors import Refused
from deployments.history.dashboard import dashboard
from deployments.history.misses import misses
from deployments.history.store import EVERYTHING, Subject
from deployments.history.windows import RANGES, Window
from deployments.models import Service


@require_GET
def of_everything(request: HttpRequest) -> HttpResponse:
    require_administrator(request)
    return _page(request, EVERYTHING, {"section": "overall-dashboard"})


@require_GET
def of_workspace(request: HttpRequest, workspace: str) -> HttpResponse:
    place = find_workspace(request, workspace)
    return _page(request, Subject(place.pk), {"section": "dashboard", "workspace": place})


@require_GET
@service_page
def of_service(request: HttpRequest, service: Service) -> HttpResponse:
    context = _figures(request, Subject.of(service), service.workspace.name, service.name)
    return render_service(request, service, "monitoring", context)


@require_GET
@service_page
def misses_of_service(request: HttpRequest, service: Service) -> HttpResponse:
    context = _chosen_range(request)
    found = misses(service, context["window"])
    context |= {"misses": found, "curve_chart": found.curve and charts.of_curve(found.curve)}
    return render_service(request, service, "misses", context)


def _page(request: HttpRequest, subject: Subject, context: dict[str, Any]) -> HttpResponse:
    context |= _figures(request, subject, str(context.get("workspace", "")))
    if "HX-Request" in request.headers:
        return HttpResponse(context["figures"])
    return render(request, "dashboard.html", context)


def _chosen_range(request: HttpRequest) -> dict[str, Any]:
    try:
        return {"ranges": RANGES, "window": Window.named(request.GET.get("range"))}
    except Refused as refusal:
        return {"ranges": RANGES, "window": Window.named(None), "range_error": str(refusal)}


def _figures(
    request: HttpRequest, subject: Subject, workspace: str, service: str = ""
) -> dict[str, Any]:
    context = _chosen_range(request)
    draw = _drawn_lately if "HX-Request" in request.headers else _draw
    return context | {"figures": draw(subject, context["window"].range.name, workspace, service)}


def _draw(subject: Subject, range_name: str, workspace: str, service: str) -> str:
    """The same for everyone who may see it."""
    board = dashboard(subject, Window.named(range_name))
    context = vars(board) | {"workspace": workspace, "service": service}
    return render_to_string("dashboard/figures.html", context | {"charts": charts.over_time(board)})


# However many tabs show a dashboard, it is drawn only about as often as its figures are read.
_drawn_lately = cached(TTLCache(maxsize=100, ttl=3), condition=threading.Condition())(_draw)
