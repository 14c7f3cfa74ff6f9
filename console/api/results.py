"""A service's result cache."""

from typing import Any

from django.core.exceptions import PermissionDenied
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.access import user_of
from console.api import result_serializers as serializers
from console.api.calls import service_of
from console.api.views import CONFLICT, REFUSED
from deployments.errors import Refused
from deployments.results import replicas
from deployments.results.invalidation import invalidate
from deployments.results.selection import EntryFilter, Selection


@extend_schema(tags=["result cache"])
class ResultCache(viewsets.ViewSet):
    @extend_schema(
        summary="Invalidate entries",
        request=Selection,
        responses={200: serializers.ReceiptSerializer, 400: REFUSED, 409: CONFLICT},
    )
    @action(detail=False, methods=["post"])
    def invalidate(self, request: Request, **_: Any) -> Response:
        service = service_of(self)
        # DRF reads a missing body as {}, which would mean everything.
        if request.query_params or request.stream is None:
            raise Refused.field(
                "detail", "Send a tenant, a tag or a key in the body, or {} for everything."
            )
        return Response(serializers.ReceiptSerializer(invalidate(service, request.data)).data)

    @extend_schema(
        summary="List entries, the last used first",
        parameters=[
            OpenApiParameter("tenant"),
            OpenApiParameter("tag"),
            OpenApiParameter("key", description="Or how it begins."),
        ],
        responses={200: serializers.EntriesSerializer, 400: REFUSED},
    )
    @action(detail=False)
    def entries(self, request: Request, **_: Any) -> Response:
        listing = replicas.entries(service_of(self), EntryFilter.of(request.query_params.dict()))
        return Response(serializers.EntriesSerializer(listing).data)

    @extend_schema(
        summary="List recent semantic hits", responses=serializers.SemanticHitsSerializer
    )
    @action(detail=False, url_path="semantic-hits")
    def semantic_hits(self, request: Request, **_: Any) -> Response:
        service = service_of(self)
        if not service.workspace.is_writable_by(user_of(request)):
            raise PermissionDenied("Semantic hits show prompts, which a viewer may not see.")
        listing = replicas.semantic_hits(replicas.reports(service))
        return Response(serializers.SemanticHitsSerializer(listing).data)
