"""The dashboards, a service's misses and lifetime totals, and the same for Prometheus."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from msgspec.structs import asdict
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.access import find_workspace, require_administrator, user_of
from console.api import figure_serializers as serializers
from console.api.calls import service_of
from console.api.prometheus import exposition
from deployments.history.collecting import collect
from deployments.history.dashboard import dashboard
from deployments.history.lifetime import lifetime, lifetimes
from deployments.history.misses import misses
from deployments.history.store import EVERYTHING, Kind, Subject
from deployments.history.windows import DEFAULT_RANGE, RANGES, Window
from deployments.models import Service, Workspace
from deployments.results import replicas

_RANGE = OpenApiParameter("range", enum=[each.name for each in RANGES], default=DEFAULT_RANGE)
_DASHBOARD: dict[str, Any] = {"parameters": [_RANGE], "responses": serializers.DashboardSerializer}
_TEXT = {(200, "text/plain"): str}


class _Figures(viewsets.ViewSet):
    def window(self) -> Window:
        return Window.named(self.request.query_params.get("range"))

    def dashboard_of(self, subject: Subject) -> Response:
        return Response(serializers.DashboardSerializer(dashboard(subject, self.window())).data)


@extend_schema(tags=["monitoring"])
class OverallFigures(_Figures):
    @extend_schema(summary="The dashboard of everything, for administrators", **_DASHBOARD)
    @action(detail=False)
    def dashboard(self, request: Request) -> Response:
        require_administrator(request)
        return self.dashboard_of(EVERYTHING)

    @extend_schema(summary="All services that you may see, for Prometheus", responses=_TEXT)
    @action(detail=False, url_path="metrics/prometheus")
    def prometheus(self, request: Request) -> HttpResponse:
        workspaces = Workspace.objects.visible_to(user_of(request))
        text = exposition(lifetimes(Service.objects.filter(workspace__in=workspaces)))
        return HttpResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)


@extend_schema(tags=["monitoring"])
class WorkspaceFigures(_Figures):
    @extend_schema(summary="A workspace's dashboard", **_DASHBOARD)
    @action(detail=False)
    def dashboard(self, request: Request, workspace: str) -> Response:
        return self.dashboard_of(Subject(find_workspace(request, workspace).pk))


@extend_schema(tags=["monitoring"])
class ServiceFigures(_Figures):
    @extend_schema(summary="A service's dashboard", **_DASHBOARD)
    @action(detail=False)
    def dashboard(self, request: Request, **_: str) -> Response:
        return self.dashboard_of(Subject.of(service_of(self)))

    @extend_schema(
        summary="Why tokens were computed, and the hit rate at other capacities",
        parameters=[_RANGE],
        responses=serializers.MissesSerializer,
    )
    @action(detail=False)
    def misses(self, request: Request, **_: str) -> Response:
        return Response(serializers.MissesSerializer(misses(service_of(self), self.window())).data)

    @extend_schema(summary="Both caches' lifetime totals", responses=serializers.MetricsSerializer)
    @action(detail=False)
    def metrics(self, request: Request, **_: str) -> Response:
        service = service_of(self)
        reports = collect(service)
        life = lifetime(service)
        lookups = life.total.lookups
        results = asdict(lookups) | {
            "hits": lookups.hits,
            "hit_rate": lookups.hit_rate,
            "tenants": life.lookups_by(Kind.TENANT),
            "models": life.lookups_by(Kind.MODEL),
            "lookup_times": life.total.lookup_times,
            "space": replicas.spaces(reports),
            "redis_timeout_ms": replicas.redis_timeouts_ms(reports),
        }
        tokens = life.total.tokens
        shown = {"prompt_tokens": tokens, "pods": life.tokens_by_pod, "result_cache": results}
        return Response(serializers.MetricsSerializer(shown).data)

    @extend_schema(summary="A service's figures, for Prometheus", responses=_TEXT)
    @action(detail=False, url_path="metrics/prometheus")
    def prometheus(self, request: Request, **_: str) -> HttpResponse:
        service = service_of(self)
        reports = collect(service)
        text = exposition([lifetime(service)], reports)
        return HttpResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)
