"""How the caches are doing, for a workspace or one service."""

from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from console.access import find_workspace
from console.pages.services import render_service, service_page
from deployments import usage
from deployments.models import ResultUsage, Service, Usage
from deployments.results import figures

CHART_MINUTES = 60


@require_GET
def of_workspace(request: HttpRequest, workspace: str) -> HttpResponse:
    place = find_workspace(request, workspace)
    rows = Usage.objects.filter(service__workspace=place)
    results = ResultUsage.objects.filter(service__workspace=place)
    context = _figures(rows, "service__name", "Service") | {
        "workspace": place,
        "results": figures.total(results),
        "models": figures.grouped(results, "model", "service__name").items(),
    }
    if "HX-Request" in request.headers:
        return render(request, "_dashboard.html", context)
    return render(request, "dashboard.html", context | {"section": "dashboard"})


@require_GET
@service_page
def of_service(request: HttpRequest, service: Service) -> HttpResponse:
    context = _figures(service.usage.all(), "pod", "Pod")
    return render_service(request, service, "monitoring", context)


def _figures(rows: QuerySet[Usage], by: str, heading: str) -> dict[str, Any]:
    minutes = usage.by_minute(rows, CHART_MINUTES)
    return {
        "total": usage.total(rows),
        "heading": heading,
        "rows": usage.grouped(rows, by).items(),
        "chart": [{"time": time.timestamp(), **asdict(tokens)} for time, tokens in minutes.items()],
    }
