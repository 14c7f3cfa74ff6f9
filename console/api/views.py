from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema, extend_schema_view
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from rest_framework import mixins, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.access import find_service, find_workspace, user_of
from console.api import serializers
from console.api.prometheus import ServiceCollector
from deployments import actions, keys, usage
from deployments.models import EndpointKey, Event, Service, Workspace
from deployments.results import figures, monitoring, replicas
from deployments.runtimes.registry import runtime_of
from deployments.spec import ServiceSpec

REFUSED = OpenApiResponse(OpenApiTypes.OBJECT, "Lists of messages by field, nested as the spec is.")
CONFLICT = OpenApiResponse(OpenApiTypes.OBJECT, "The service's status does not allow this.")
CHANGED = {200: serializers.ServiceSerializer, 400: REFUSED, 409: CONFLICT}


@extend_schema(tags=["workspaces"], summary="List your workspaces")
class Workspaces(mixins.ListModelMixin, viewsets.GenericViewSet[Workspace]):
    serializer_class = serializers.WorkspaceSerializer
    queryset = Workspace.objects.none()

    def get_queryset(self) -> QuerySet[Workspace]:
        return Workspace.objects.visible_to(user_of(self.request)).select_related("region")


@extend_schema(tags=["services"])
@extend_schema_view(
    list=extend_schema(summary="List services"), retrieve=extend_schema(summary="Show a service")
)
class Services(mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet[Service]):
    serializer_class = serializers.ServiceSerializer
    queryset = Service.objects.none()
    lookup_field = "name"

    def get_queryset(self) -> QuerySet[Service]:
        workspace = find_workspace(self.request, self.kwargs["workspace"])
        return workspace.services.prefetch_related("pods")

    def _show(self, service: Service, code: int = status.HTTP_200_OK) -> Response:
        return Response(self.get_serializer(service).data, code)

    @extend_schema(
        summary="Deploy a service",
        request=ServiceSpec,
        responses={201: serializers.ServiceSerializer, 400: REFUSED},
    )
    def create(self, request: Request, workspace: str) -> Response:
        service = actions.deploy(find_workspace(request, workspace), request.data)
        return self._show(service, status.HTTP_201_CREATED)

    @extend_schema(summary="Merge fields into the spec", request=dict, responses=CHANGED)
    def partial_update(self, request: Request, **_: str) -> Response:
        return self._show(actions.update(self.get_object(), request.data))

    @extend_schema(summary="Delete a service", responses={202: serializers.ServiceSerializer})
    def destroy(self, request: Request, **_: str) -> Response:
        return self._show(actions.delete(self.get_object()), status.HTTP_202_ACCEPTED)

    @extend_schema(summary="Stop a service", request=None, responses=CHANGED)
    @action(detail=True, methods=["post"])
    def stop(self, request: Request, **_: str) -> Response:
        return self._show(actions.stop(self.get_object()))

    @extend_schema(summary="Start a stopped or failed service", request=None, responses=CHANGED)
    @action(detail=True, methods=["post"])
    def start(self, request: Request, **_: str) -> Response:
        return self._show(actions.start(self.get_object()))

    @extend_schema(summary="Replace the inference pods one by one", request=None, responses=CHANGED)
    @action(detail=True, methods=["post"])
    def restart(self, request: Request, **_: str) -> Response:
        return self._show(actions.restart(self.get_object()))

    @extend_schema(summary="The figures of both caches", responses=serializers.MetricsSerializer)
    @action(detail=True)
    def metrics(self, request: Request, **_: str) -> Response:
        service = self.get_object()
        usage.collect(service)
        rows = service.usage.all()
        shown = {
            "prompt_tokens": usage.total(rows),
            "pods": usage.grouped(rows, "pod"),
            "result_cache": _result_metrics(service),
        }
        return Response(serializers.MetricsSerializer(shown).data)

    @extend_schema(summary="The same figures for Prometheus", responses={(200, "text/plain"): str})
    @action(detail=True, url_path="metrics/prometheus")
    def prometheus(self, request: Request, **_: str) -> HttpResponse:
        text = generate_latest(ServiceCollector(self.get_object()))
        return HttpResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # A scraper may accept only text, which is not rendered by DRF.
        return super().perform_content_negotiation(request, force or self.action == "prometheus")

    @extend_schema(summary="A pod's log and command line", responses=serializers.LogSerializer)
    @action(detail=True, url_path="pods/<slug:pod>/log")
    def log(self, request: Request, pod: str, **_: str) -> Response:
        service = self.get_object()
        found = get_object_or_404(service.pods, name=pod)
        runtime = runtime_of(service.workspace.region)
        return Response({"command": runtime.command_line(found), "runs": runtime.log(found)})


def _result_metrics(service: Service) -> dict[str, Any]:
    reports = monitoring.collect(service)
    rows = service.result_usage.all()
    total = figures.total(rows)
    return asdict(total) | {
        "hits": total.hits,
        "hit_rate": total.hit_rate,
        "tenants": figures.grouped(rows, "tenant"),
        "models": figures.grouped(rows, "model"),
        "lookup_times": figures.lookup_times(service),
        "space": replicas.spaces(reports),
        "redis_timeout_ms": replicas.redis_timeouts_ms(reports),
    }


class OfService(mixins.ListModelMixin, viewsets.GenericViewSet[Any]):
    def service(self) -> Service:
        return find_service(self.request, self.kwargs["workspace"], self.kwargs["name"])


@extend_schema(tags=["services"], summary="List events, the latest first")
class Events(OfService):
    serializer_class = serializers.EventSerializer
    queryset = Event.objects.none()

    def get_queryset(self) -> QuerySet[Event]:
        return self.service().events.all()


@extend_schema(tags=["keys"])
@extend_schema_view(
    list=extend_schema(summary="List endpoint keys"), destroy=extend_schema(summary="Revoke a key")
)
class Keys(mixins.DestroyModelMixin, OfService):
    serializer_class = serializers.KeySerializer
    queryset = EndpointKey.objects.none()

    def get_queryset(self) -> QuerySet[EndpointKey]:
        return self.service().keys.all()

    @extend_schema(
        summary="Create an endpoint key",
        request=serializers.KeyRequestSerializer,
        responses={201: serializers.NewKeySerializer, 400: REFUSED},
    )
    def create(self, request: Request, **_: str) -> Response:
        service = self.service()
        asked = serializers.KeyRequestSerializer(data=request.data)
        asked.is_valid(raise_exception=True)
        key, text = keys.create_key(service, asked.validated_data["tenant"])
        shown = serializers.NewKeySerializer(key, context={"text": text})
        return Response(shown.data, status.HTTP_201_CREATED)

    def perform_destroy(self, instance: EndpointKey) -> None:
        keys.revoke_key(instance)
