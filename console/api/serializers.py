"""What the API answers about services. A spec is checked by deployments, as for the wizard."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from console.api.strict import StrictSerializer
from deployments.fit.sizing import Sizing
from deployments.models import Event, Pod, Revision, Role, Service, Status
from deployments.runtimes.logs import MOST_LINES, LogQuery, LogRun
from deployments.spec import ServiceSpec
from deployments.spec_files import MEDIA_TYPES

_CACHES: dict[str, str] = {Role.REDIS: "context", Role.RESULTS: "result"}


@extend_schema_field(ServiceSpec)  # type: ignore[arg-type]
class SpecField(serializers.JSONField):
    pass


@extend_schema_field(Sizing)  # type: ignore[arg-type]
class SizingField(serializers.JSONField):
    pass


class PodSerializer(serializers.ModelSerializer[Pod]):
    role = serializers.SerializerMethodField(help_text="inference, router, redis or embedder.")
    cache = serializers.SerializerMethodField(help_text="Whose Redis it is: context or result.")
    cores = serializers.ListField(child=serializers.IntegerField())
    gpus = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Pod
        fields = [
            *("name", "role", "cache", "status", "reason"),
            *("address", "restarts", "cores", "gpus"),
        ]

    def get_role(self, pod: Pod) -> str:
        return Role.REDIS if pod.role in _CACHES else pod.role

    def get_cache(self, pod: Pod) -> str | None:
        return _CACHES.get(pod.role)


class ServiceSerializer(serializers.ModelSerializer[Service]):
    stuck = serializers.BooleanField(help_text="Waiting will not bring it to its spec.")
    revision = serializers.IntegerField(help_text="The number of its latest revision.")
    spec = SpecField(source="spec_document")
    sizing = SizingField(source="sizing_document")
    pods = PodSerializer(many=True)

    class Meta:
        model = Service
        fields = [
            *("name", "status", "reason", "progress", "stuck", "endpoint"),
            *("revision", "spec", "sizing", "pods", "created_at"),
        ]


class ServiceQuery(serializers.Serializer[Any]):
    search = serializers.CharField(
        required=False, allow_blank=True, help_text="Words in its name or its model's."
    )
    status = serializers.ChoiceField(
        Status.values,
        required=False,
        error_messages={"invalid_choice": f"Choose from: {', '.join(Status.values)}."},
    )


class CloneSerializer(StrictSerializer):
    name = serializers.CharField(help_text="Of the copy.")


class ExportQuery(serializers.Serializer[Any]):
    format = serializers.ChoiceField(list(MEDIA_TYPES), default="json")


class EventSerializer(serializers.ModelSerializer[Event]):
    class Meta:
        model = Event
        fields = ["at", "warning", "message"]


class EventQuery(serializers.Serializer[Any]):
    search = serializers.CharField(required=False, allow_blank=True)
    warnings = serializers.BooleanField(default=False, help_text="Only warnings.")


class LogSerializer(serializers.Serializer[Any]):
    command = serializers.ListField(child=serializers.CharField())
    runs = serializers.ListField(child=serializers.CharField(), help_text="The latest comes last.")


class LogLinesQuery(serializers.Serializer[Any]):
    run = serializers.ChoiceField([run.value for run in LogRun], default=LogRun.CURRENT.value)
    search = serializers.CharField(default="", allow_blank=True, help_text="In any case.")
    lines = serializers.IntegerField(default=LogQuery.lines, min_value=1, max_value=MOST_LINES)


class LogLinesSerializer(serializers.Serializer[Any]):
    lines = serializers.ListField(child=serializers.CharField())
    complete = serializers.BooleanField(help_text="No earlier line of the run was left out.")
    has_restarted = serializers.BooleanField(help_text="Whether there is a previous run.")


class ChangeSerializer(serializers.Serializer[Any]):
    path = serializers.CharField()
    before = serializers.JSONField(allow_null=True)
    after = serializers.JSONField(allow_null=True)


class RevisionSerializer(serializers.ModelSerializer[Revision]):
    changes = ChangeSerializer(many=True)
    spec = SpecField(source="spec_document")

    class Meta:
        model = Revision
        fields = ["number", "at", "author", "summary", "changes", "spec"]


class FitSerializer(serializers.Serializer[Any]):
    memory = serializers.IntegerField(source="reserved.memory", help_text="Bytes of RAM reserved.")
    free_memory = serializers.IntegerField(
        source="room.memory", help_text="What other services leave."
    )
    gpus = serializers.IntegerField(source="reserved.gpus")
    free_gpus = serializers.IntegerField(source="room.gpus")
    sizing = SizingField(source="sizing.model_dump")
    notices = serializers.ListField(child=serializers.CharField())


class OutcomeSerializer(serializers.Serializer[Any]):
    dry_run = serializers.BooleanField()
    name = serializers.CharField(source="preview.fit.spec.name")
    effect = serializers.ChoiceField(["create", "update", "none"], source="preview.effect")
    changes = ChangeSerializer(many=True, source="preview.changes")
    problem = serializers.CharField(
        source="preview.problem", allow_null=True, help_text="In a dry run, why it does not fit."
    )
    fit = FitSerializer(source="preview.fit")
    replaces_pods = serializers.BooleanField(source="preview.replaces_pods")
    interrupts = serializers.BooleanField(
        source="preview.interrupts", help_text="The only pod stops before the new one starts."
    )
    also_replaces = serializers.ListField(
        source="preview.other_replaced", child=serializers.CharField()
    )
    service = ServiceSerializer(allow_null=True, help_text="As it is after this call.")
