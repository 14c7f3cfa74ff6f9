"""The audit log: all of it for administrators, and a workspace's for its admins."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers, viewsets

from console.access import find_audited
from console.api.calls import validated
from deployments import audit
from deployments.models.audit import AuditEntry


def _text(meaning: str) -> serializers.CharField:
    return serializers.CharField(
        required=False, allow_blank=True, max_length=200, help_text=meaning
    )


class WorkspaceFilterSerializer(serializers.Serializer[Any]):
    actor = _text("A user name.")
    action = _text("Such as `key.revoke`, or only `key`.")
    search = _text("Part of the subject or the detail.")
    since = serializers.DateTimeField(required=False)
    before = serializers.DateTimeField(required=False)


class AuditFilterSerializer(WorkspaceFilterSerializer):
    workspace = _text("Its name, also if it has been deleted.")


class AuditEntrySerializer(serializers.ModelSerializer[AuditEntry]):
    workspace = serializers.CharField(source="workspace_name", help_text="Empty if it is in none.")

    class Meta:
        model = AuditEntry
        fields = ["id", "at", "actor", "workspace", "action", "subject", "detail"]


class _Log(mixins.ListModelMixin, viewsets.GenericViewSet[AuditEntry]):
    serializer_class = AuditEntrySerializer
    queryset = AuditEntry.objects.none()

    def get_queryset(self) -> QuerySet[AuditEntry]:
        within = find_audited(self.request, self.kwargs.get("workspace"))
        wanted = validated(AuditFilterSerializer, self.request.query_params)
        return audit.entries(within, **wanted)


@extend_schema(tags=["audit log"])
@extend_schema_view(
    list=extend_schema(summary="List all changes and sign-ins", parameters=[AuditFilterSerializer])
)
class AuditLog(_Log):
    """The latest first. For administrators."""


@extend_schema(tags=["audit log"])
@extend_schema_view(
    list=extend_schema(summary="List a workspace's changes", parameters=[WorkspaceFilterSerializer])
)
class WorkspaceAuditLog(_Log):
    """The latest first. For the workspace's admins."""
