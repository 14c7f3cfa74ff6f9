"""Security groups, for administrators."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status, viewsets
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.response import Response

from deployments import security_groups
from deployments.models import SecurityGroup, Vpc


class IsAdministrator(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        return request.user.is_superuser


class SourcesSerializer(serializers.Serializer[Any]):
    sources = serializers.ListField(
        child=serializers.CharField(), help_text="Addresses, CIDRs, `machine` or `vpc`."
    )


class SecurityGroupSerializer(SourcesSerializer):
    name = serializers.SlugField(max_length=40)


@extend_schema(tags=["security groups"])
class SecurityGroups(
    mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet[SecurityGroup]
):
    permission_classes = [IsAdministrator]
    serializer_class = SecurityGroupSerializer
    queryset = SecurityGroup.objects.none()
    lookup_field = "name"

    def get_queryset(self) -> QuerySet[SecurityGroup]:
        return self._vpc().security_groups.all()

    def create(self, request: Request, **_: str) -> Response:
        asked = SecurityGroupSerializer(data=request.data)
        asked.is_valid(raise_exception=True)
        group = security_groups.create_group(self._vpc(), **asked.validated_data)
        return Response(SecurityGroupSerializer(group).data, status.HTTP_201_CREATED)

    @extend_schema(request=SourcesSerializer)
    def partial_update(self, request: Request, **_: str) -> Response:
        group, asked = self.get_object(), SourcesSerializer(data=request.data)
        asked.is_valid(raise_exception=True)
        security_groups.set_sources(group, asked.validated_data["sources"])
        return Response(SecurityGroupSerializer(group).data)

    def perform_destroy(self, instance: SecurityGroup) -> None:
        security_groups.delete_group(instance)

    def _vpc(self) -> Vpc:
        return get_object_or_404(Vpc, region__name=self.kwargs["region"], name=self.kwargs["vpc"])
