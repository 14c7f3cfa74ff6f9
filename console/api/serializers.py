"""What the API answers. A spec is checked by deployments, as it is for the wizard."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from console.api.result_serializers import ResultMetricsSerializer
from deployments.fit.sizing import Sizing
from deployments.keys import DEFAULT_TENANT
from deployments.models import EndpointKey, Event, Pod, Role, Service, Workspace
from deployments.spec import ServiceSpec

_CACHES: dict[str, str] = {Role.REDIS: "context", Role.RESULTS: "result"}


@extend_schema_field(ServiceSpec)  # type: ignore[arg-type]
class SpecField(serializers.JSONField):
    pass


@extend_schema_field(Sizing)  # type: ignore[arg-type]
class SizingField(serializers.JSONField):
    pass


class WorkspaceSerializer(serializers.ModelSerializer[Workspace]):
    region = serializers.CharField(source="region.name")

    class Meta:
        model = Workspace
        fields = ["name", "region"]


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
    spec = SpecField(source="spec_document")
    sizing = SizingField(source="sizing_document")
    pods = PodSerializer(many=True)

    class Meta:
        model = Service
        fields = [
            *("name", "status", "reason", "progress", "endpoint"),
            *("spec", "sizing", "pods", "created_at"),
        ]


class EventSerializer(serializers.ModelSerializer[Event]):
    class Meta:
        model = Event
        fields = ["at", "warning", "message"]


class LogSerializer(serializers.Serializer[Any]):
    command = serializers.ListField(child=serializers.CharField())
    runs = serializers.ListField(child=serializers.CharField(), help_text="The latest comes last.")


class KeyRequestSerializer(serializers.Serializer[Any]):
    tenant = serializers.CharField(default=DEFAULT_TENANT)

    def validate(self, attrs: dict[str, str]) -> dict[str, str]:
        # A misspelt "tenant" must not put the key in the default tenant's cache.
        if unknown := self.initial_data.keys() - self.fields.keys():
            raise serializers.ValidationError(
                {str(name): "Unknown field. Did you mean tenant?" for name in unknown}
            )
        return attrs


class KeySerializer(serializers.ModelSerializer[EndpointKey]):
    class Meta:
        model = EndpointKey
        fields = ["id", "tenant", "hint", "created_at"]


class NewKeySerializer(KeySerializer):
    key = serializers.SerializerMethodField(help_text="Shown this once.")

    class Meta(KeySerializer.Meta):
        fields = [*KeySerializer.Meta.fields, "key"]

    def get_key(self, _: EndpointKey) -> str:
        return str(self.context["text"])


class TokensSerializer(serializers.Serializer[Any]):
    device = serializers.IntegerField()
    host = serializers.IntegerField()
    peer = serializers.IntegerField()
    computed = serializers.IntegerField()


class MetricsSerializer(serializers.Serializer[Any]):
    prompt_tokens = TokensSerializer()
    hit_rate = serializers.FloatField(source="prompt_tokens.hit_rate", allow_null=True)
    pods = serializers.DictField(child=TokensSerializer())
    result_cache = ResultMetricsSerializer()
