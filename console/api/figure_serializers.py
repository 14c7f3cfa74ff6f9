"""What the API answers about traffic and the context cache."""

from typing import Any

from rest_framework import serializers
from rest_framework.fields import CharField, DateTimeField, DictField, FloatField, IntegerField

from console.api.result_serializers import LookupsSerializer, ResultMetricsSerializer
from deployments.history.windows import RANGES

_ESTIMATE = "The routers' estimate."


class TokensSerializer(serializers.Serializer[Any]):
    device = IntegerField()
    host = IntegerField()
    peer = IntegerField()
    computed = IntegerField()


class MetricsSerializer(serializers.Serializer[Any]):
    prompt_tokens = TokensSerializer()
    hit_rate = FloatField(source="prompt_tokens.hit_rate", allow_null=True)
    pods = DictField(child=TokensSerializer())
    result_cache = ResultMetricsSerializer()


class DurationsSerializer(serializers.Serializer[Any]):
    """In seconds. The percentiles are interpolated in a histogram."""

    count = IntegerField()
    mean = FloatField(allow_null=True)
    p50 = FloatField(allow_null=True)
    p95 = FloatField(allow_null=True)


class RequestCountsSerializer(serializers.Serializer[Any]):
    requests = IntegerField(source="traffic.requests", help_text="With a valid key.")
    errors = IntegerField(  # type: ignore[assignment]
        source="traffic.errors", help_text="A 5xx, or a stream that broke."
    )
    refused = IntegerField(source="traffic.refused", help_text="A 429.")
    result_cache = LookupsSerializer(source="lookups")


class TenantCountsSerializer(RequestCountsSerializer):
    prompt_tokens = IntegerField(source="traffic.prompt_tokens", help_text=_ESTIMATE)
    cached_tokens = IntegerField(source="traffic.cached_tokens", help_text=_ESTIMATE)
    hit_rate = FloatField(source="traffic.hit_rate", allow_null=True, help_text=_ESTIMATE)


class PodCountsSerializer(serializers.Serializer[Any]):
    prompt_tokens = TokensSerializer(source="tokens")
    hit_rate = FloatField(source="tokens.hit_rate", allow_null=True)
    device_evicted_tokens = IntegerField(source="movement.device_evicted")
    host_evicted_tokens = IntegerField(source="movement.host_evicted")
    peer_received_bytes = IntegerField(source="movement.received_bytes")
    peer_sent_bytes = IntegerField(source="movement.sent_bytes")
    failed_pulls = IntegerField(source="movement.failed_pulls")


class BriefCountsSerializer(PodCountsSerializer, RequestCountsSerializer):
    pass


class CountsSerializer(BriefCountsSerializer):
    saved_seconds = FloatField(help_text=f"Of prefill. {_ESTIMATE}")
    held_seconds = FloatField(help_text="That requests waited in routers, together.")
    queued_seconds = FloatField(help_text="That requests waited in pods, together.")
    first_token_hit = DurationsSerializer()
    first_token_miss = DurationsSerializer()
    between_tokens = DurationsSerializer()


class LevelsSerializer(serializers.Serializer[Any]):
    running = IntegerField(help_text="Requests.")
    waiting = IntegerField(help_text="Requests.")
    device_held = IntegerField(help_text="Tokens, as are the rest.")
    device_capacity = IntegerField()
    host_held = IntegerField()
    host_capacity = IntegerField()


class PointSerializer(serializers.Serializer[Any]):
    time = DateTimeField(help_text="When the step began.")
    counts = CountsSerializer()


class RowSerializer(serializers.Serializer[Any]):
    name = CharField()
    workspace = CharField(allow_null=True)
    service = CharField(allow_null=True)


class BriefRowSerializer(RowSerializer):
    counts = BriefCountsSerializer()


class TenantRowSerializer(RowSerializer):
    counts = TenantCountsSerializer()


class PodRowSerializer(RowSerializer):
    counts = PodCountsSerializer()
    now = LevelsSerializer(source="levels", allow_null=True, help_text="Null unless it runs.")


class BriefTableSerializer(serializers.Serializer[Any]):
    rows = BriefRowSerializer(many=True)
    others = BriefCountsSerializer()


class TenantTableSerializer(serializers.Serializer[Any]):
    rows = TenantRowSerializer(many=True)
    others = TenantCountsSerializer()


class PodTableSerializer(serializers.Serializer[Any]):
    rows = PodRowSerializer(many=True)
    others = PodCountsSerializer()


class WindowSerializer(serializers.Serializer[Any]):
    range = serializers.ChoiceField([each.name for each in RANGES], source="window.range.name")
    since = DateTimeField(source="window.began")


class DashboardSerializer(WindowSerializer):
    """Each table has the busiest rows, and `others` for the rest and those that were deleted."""

    step_seconds = IntegerField(source="window.range.step")
    total = CountsSerializer()
    now = LevelsSerializer(source="levels")
    points = PointSerializer(many=True)
    services = BriefTableSerializer()
    models = BriefTableSerializer()
    tenants = TenantTableSerializer()
    pods = PodTableSerializer()


class CauseSerializer(serializers.Serializer[Any]):
    name = CharField()
    title = CharField()
    tokens = IntegerField()
    share = FloatField()
    meaning = CharField()
    advice = CharField()


class CapacityPointSerializer(serializers.Serializer[Any]):
    bytes = IntegerField(help_text="A pod, as context_cache.capacity states it.")
    hit_rate = FloatField()


class CurveSerializer(serializers.Serializer[Any]):
    points = CapacityPointSerializer(many=True)
    present = CapacityPointSerializer()
    enough = CapacityPointSerializer(help_text="The least that comes within a point of the best.")
    advice = CharField()


class MissesSerializer(WindowSerializer):
    """`causes` and `curve` are the routers' estimates, and `prompt_tokens` the engines' count."""

    prompt_tokens = TokensSerializer(source="total.tokens")
    causes = CauseSerializer(many=True)
    curve = CurveSerializer(allow_null=True)
