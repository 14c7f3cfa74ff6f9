"""What the API answers about the result cache."""

from datetime import UTC, datetime
from typing import Any

from rest_framework import serializers


class UnixTimeField(serializers.DateTimeField):
    def to_representation(self, value: Any) -> Any:
        return super().to_representation(datetime.fromtimestamp(value, UTC))


def _replicas(help_text: str) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), help_text=help_text)


class ReceiptSerializer(serializers.Serializer[Any]):
    generation = serializers.IntegerField()
    acknowledged = _replicas("The router replicas where it is in force.")
    unacknowledged = _replicas("Those that did not answer. They are told when they are back.")
    message = serializers.CharField()


class EntrySerializer(serializers.Serializer[Any]):
    key = serializers.CharField()
    tenant = serializers.CharField()
    route = serializers.CharField()
    tags = serializers.ListField(child=serializers.CharField())
    tier = serializers.CharField(help_text="The fastest that has it.")
    size = serializers.IntegerField(help_text="In bytes.")
    hits = serializers.IntegerField(help_text="The highest count that a replica has.")
    stored_at = UnixTimeField()
    used_at = UnixTimeField()
    expires_at = UnixTimeField()


class SemanticHitSerializer(serializers.Serializer[Any]):
    at = UnixTimeField()
    tenant = serializers.CharField()
    key = serializers.CharField()
    asked = serializers.CharField()
    matched = serializers.CharField()
    similarity = serializers.FloatField()


class ListingSerializer(serializers.Serializer[Any]):
    unanswered = _replicas("The router replicas whose share is missing.")


class EntriesSerializer(ListingSerializer):
    results = EntrySerializer(many=True)


class SemanticHitsSerializer(ListingSerializer):
    results = SemanticHitSerializer(many=True)


class LookupsSerializer(serializers.Serializer[Any]):
    hit_rate = serializers.FloatField(allow_null=True)
    hits = serializers.IntegerField()
    memory = serializers.IntegerField()
    redis = serializers.IntegerField()
    disk = serializers.IntegerField()
    shared = serializers.IntegerField(help_text="Joined an identical call in flight.")
    missed = serializers.IntegerField()
    bypassed = serializers.IntegerField(help_text="Not looked up, and not in the hit rate.")
    prompt_tokens_saved = serializers.IntegerField()
    answer_tokens_saved = serializers.IntegerField()


class BucketSerializer(serializers.Serializer[Any]):
    up_to_seconds = serializers.FloatField(allow_null=True)
    count = serializers.IntegerField()


class TimesSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField()
    seconds = serializers.FloatField()
    buckets = BucketSerializer(many=True)


class SpaceSerializer(serializers.Serializer[Any]):
    tier = serializers.CharField()
    node = serializers.CharField()
    entries = serializers.IntegerField()
    used_bytes = serializers.IntegerField()
    limit_bytes = serializers.IntegerField()


class ResultMetricsSerializer(LookupsSerializer):
    tenants = serializers.DictField(child=LookupsSerializer())
    models = serializers.DictField(child=LookupsSerializer())
    lookup_times = serializers.DictField(child=TimesSerializer())
    space = SpaceSerializer(many=True)
    redis_timeout_ms = serializers.DictField(child=serializers.FloatField())
