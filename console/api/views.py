"""Services and their events."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema, extend_schema_view
from rest_framework import mixins, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.access import find_workspace
from console.api import serializers
from console.api.calls import service_of, validated
from console.exports import exported
from deployments import actions, listing
from deployments.errors import Refused
from deployments.models import Event, Service
from deployments.runtimes.logs import LogQuery, LogRun
from deployments.runtimes.registry import runtime_of
from deployments.spec import ServiceSpec
from deployments.spec_files import MEDIA_TYPES

REFUSED = OpenApiResponse(OpenApiTypes.OBJECT, "Lists of messages by field, nested as the spec is.")
CONFLICT = OpenApiResponse(OpenApiTypes.OBJECT, "The service's status does not allow this.")


@extend_schema(tags=["services"])
@extend_schema_view(
    list=extend_schema(summary="List services", parameters=[serializers.ServiceQuery]),
    retrieve=extend_schema(summary="Show a service"),
)
class Services(mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet[Service]):
    serializer_class = serializers.ServiceSerializer
    queryset = Service.objects.none()
    lookup_field = "name"
    lookup_value_converter = "slug"

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if request.method != "GET" and "dry_run" in request.query_params:
            raise Refused.field("dry_run", "Only import/ and rollback/ have a dry run.")

    def get_queryset(self) -> QuerySet[Service]:
        workspace = find_workspace(self.request, self.kwargs["workspace"])
        wanted = validated(serializers.ServiceQuery, self.request.query_params)
        return listing.services_of(workspace, **wanted).prefetch_related("pods")

    def get_object(self) -> Service:
        return service_of(self)

    def _show(self, service: Service, code: int = status.HTTP_200_OK) -> Response:
        return Response(self.get_serializer(service).data, code)

    @extend_schema(
        summary="Deploy a service",
        request=ServiceSpec,
        responses={201: serializers.ServiceSerializer},
    )
    def create(self, request: Request, workspace: str) -> Response:
        service = actions.deploy(find_workspace(request, workspace), request.data)
        return self._show(service, status.HTTP_201_CREATED)

    @extend_schema(summary="Merge fields into the spec", request=dict)
    def partial_update(self, request: Request, **_: str) -> Response:
        return self._show(actions.update(self.get_object(), request.data))

    @extend_schema(summary="Delete a service", responses={202: serializers.ServiceSerializer})
    def destroy(self, request: Request, **_: str) -> Response:
        return self._show(actions.delete(self.get_object()), status.HTTP_202_ACCEPTED)

    @extend_schema(summary="Stop a service", request=None)
    @action(detail=True, methods=["post"])
    def stop(self, request: Request, **_: str) -> Response:
        return self._show(actions.stop(self.get_object()))

    @extend_schema(summary="Start a stopped or failed service", request=None)
    @action(detail=True, methods=["post"])
    def start(self, request: Request, **_: str) -> Response:
        return self._show(actions.start(self.get_object()))

    @extend_schema(summary="Replace the inference pods one by one", request=None)
    @action(detail=True, methods=["post"])
    def restart(self, request: Request, **_: str) -> Response:
        return self._show(actions.restart(self.get_object()))

    @extend_schema(
        summary="Deploy a copy under another name",
        request=serializers.CloneSerializer,
        responses={201: serializers.ServiceSerializer},
    )
    @action(detail=True, methods=["post"])
    def clone(self, request: Request, **_: str) -> Response:
        service = self.get_object()
        copy = actions.clone(service, validated(serializers.CloneSerializer, request.data)["name"])
        return self._show(copy, status.HTTP_201_CREATED)

    @extend_schema(
        summary="The spec as a file for import/",
        parameters=[serializers.ExportQuery],
        responses={(200, media_type): ServiceSpec for media_type in MEDIA_TYPES.values()},
    )
    @action(detail=True)
    def export(self, request: Request, **_: str) -> HttpResponse:
        service = self.get_object()
        return exported(service, validated(serializers.ExportQuery, request.query_params)["format"])

    @extend_schema(
        summary="The end of a pod's log, and its command line",
        responses=serializers.LogSerializer,
    )
    @action(detail=True, url_path="pods/<slug:pod>/log")
    def log(self, request: Request, pod: str, **_: str) -> Response:
        service = self.get_object()
        found = get_object_or_404(service.pods, name=pod)
        runtime = runtime_of(service.workspace.region)
        return Response({"command": runtime.command_line(found), "runs": runtime.log(found)})

    @extend_schema(
        summary="Read or search a pod's current, previous or first run",
        parameters=[serializers.LogLinesQuery],
        responses=serializers.LogLinesSerializer,
    )
    @action(detail=True, url_path="pods/<slug:pod>/log/lines")
    def log_lines(self, request: Request, pod: str, **_: str) -> Response:
        service = self.get_object()
        found = get_object_or_404(service.pods, name=pod)
        asked = validated(serializers.LogLinesQuery, request.query_params)
        query = LogQuery(LogRun(asked["run"]), asked["search"], asked["lines"])
        excerpt = runtime_of(service.workspace.region).read_log(found, query)
        return Response(serializers.LogLinesSerializer(excerpt).data)


@extend_schema(
    tags=["services"], summary="List events, the latest first", parameters=[serializers.EventQuery]
)
class Events(mixins.ListModelMixin, viewsets.GenericViewSet[Event]):
    serializer_class = serializers.EventSerializer
    queryset = Event.objects.none()

    def get_queryset(self) -> QuerySet[Event]:
        service, query = service_of(self), self.request.query_params
        return listing.events_of(service, **validated(serializers.EventQuery, query))
