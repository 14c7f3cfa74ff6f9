"""A region's connection check, as a page and through REST."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_GET
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, Field
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.access import require_administrator, user_of
from console.administration import scripts
from deployments.administration.regions import Regions
from deployments.models import Region
from deployments.runtimes.kubernetes.check import Finding, Report, check_region
from deployments.runtimes.kubernetes.connection import is_in_cluster


class RegionCheck(BaseModel):
    ready: bool = Field(description="Nothing is missing, though there may be warnings.")
    findings: list[Finding]
    remedy: str | None = Field(description="Shell lines that grant the access that is missing.")


@require_GET
def page(request: HttpRequest, region: str) -> HttpResponse:
    require_administrator(request)
    cluster = _cluster(request, region)
    context = {"section": "administration", "region": cluster, "check": _check(cluster)}
    return render(request, "administration/check.html", context)


@extend_schema(tags=["regions"])
class Checks(viewsets.ViewSet):
    lookup_url_kwarg, lookup_value_converter = "region", "slug"

    @extend_schema(summary="Say what a cluster lacks", responses=RegionCheck)
    @action(detail=True)
    def check(self, request: Request, region: str) -> Response:
        return Response(_check(_cluster(request, region)).model_dump())


def _cluster(request: HttpRequest, name: str) -> Region:
    region = get_object_or_404(Regions(user_of(request)).rows(), name=name)
    require_administrator(request)
    if not region.is_cluster:
        raise Http404(f"Region {region} is this machine, and has no connection to check.")
    return region


def _check(region: Region) -> RegionCheck:
    report = check_region(region)
    remedy = _remedy(region, report)
    return RegionCheck(ready=report.is_ready, findings=report.findings, remedy=remedy)


def _remedy(region: Region, report: Report) -> str | None:
    if not (report.lacks_access and report.user):
        return None
    namespaces = region.vpcs.values_list("namespace", flat=True)
    return scripts.grant(report.user, namespaces, is_in_cluster(region))
