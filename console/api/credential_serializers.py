"""Only types are checked here. The rules are with the functions that the pages call too."""

from typing import Any

from rest_framework import serializers

from console.api.strict import StrictSerializer
from console.models import ApiToken
from deployments.keys import DEFAULT_TENANT
from deployments.models import EndpointKey


def _expiry() -> serializers.DateTimeField:
    return serializers.DateTimeField(default=None, allow_null=True, help_text="Null is never.")


class WantedTokenSerializer(StrictSerializer):
    name = serializers.CharField(help_text="What it is for.")
    expires_at = _expiry()


class ApiTokenSerializer(serializers.ModelSerializer[ApiToken]):
    expired = serializers.BooleanField()

    class Meta:
        model = ApiToken
        fields = ["id", "name", "hint", "created_at", "expires_at", "expired"]


class NewTokenSerializer(ApiTokenSerializer):
    token = serializers.SerializerMethodField(help_text="Shown this once.")

    class Meta(ApiTokenSerializer.Meta):
        fields = [*ApiTokenSerializer.Meta.fields, "token"]

    def get_token(self, _: ApiToken) -> str:
        return str(self.context["text"])


class WantedKeySerializer(StrictSerializer):
    tenant = serializers.CharField(default=DEFAULT_TENANT)
    expires_at = _expiry()
    requests_per_minute = serializers.IntegerField(
        default=None, allow_null=True, help_text="At each router replica. Null is no limit."
    )


class KeySerializer(serializers.ModelSerializer[EndpointKey]):
    expired = serializers.BooleanField()

    class Meta:
        model = EndpointKey
        fields = [
            *("id", "tenant", "hint", "requests_per_minute"),
            *("created_at", "expires_at", "expired"),
        ]


class NewKeySerializer(KeySerializer):
    key = serializers.SerializerMethodField(help_text="Shown this once.")

    class Meta(KeySerializer.Meta):
        fields = [*KeySerializer.Meta.fields, "key"]

    def get_key(self, _: EndpointKey) -> str:
        return str(self.context["text"])


class WantedHubTokenSerializer(StrictSerializer):
    token = serializers.CharField(help_text="No call gives it back.")


class HubTokenSerializer(serializers.Serializer[Any]):
    is_set = serializers.BooleanField()
    is_unreadable = serializers.BooleanField(help_text="Another home encrypted it. Set it again.")
    set_at = serializers.DateTimeField(allow_null=True)
    set_by = serializers.CharField(allow_null=True)


class PasswordChangeSerializer(StrictSerializer):
    current_password = serializers.CharField(trim_whitespace=False)
    new_password = serializers.CharField(trim_whitespace=False)
