"""The playground and the prompt inspector."""

from typing import Any

from django.http import StreamingHttpResponse
from drf_spectacular.utils import OpenApiResponse, extend_schema, extend_schema_field
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console import seats
from console.access import Role, find_service, user_of
from console.api import streams
from console.api.calls import validated
from console.api.strict import StrictSerializer
from deployments.prompts import advice, inspector, playground

_BUSY = OpenApiResponse({"$ref": "#/components/schemas/Problem"}, "Too many are under way.")
_EVENTS = (
    "Server-sent events with JSON data: `choice` (the pod, why, and the offers compared), "
    "`first_token`, any number of `reasoning` and `text`, and then `done` or `error`."
)


class ChatMessageSerializer(StrictSerializer):
    role = serializers.ChoiceField(["system", "user", "assistant"])
    content = serializers.CharField(allow_blank=True, trim_whitespace=False)


class ChatSerializer(StrictSerializer):
    messages = serializers.ListField(child=ChatMessageSerializer(), min_length=1)
    temperature = serializers.FloatField(min_value=0, max_value=2, required=False)
    max_tokens = serializers.IntegerField(
        min_value=1, max_value=playground.MOST_TOKENS, default=playground.USUAL_TOKENS
    )


@extend_schema_field({"type": ["string", "object", "array"]})
class PastedField(serializers.JSONField):
    pass


class PairSerializer(StrictSerializer):
    first = PastedField(help_text="A request's body, or text as it is pasted into the page.")
    second = PastedField(help_text="The request that is sent after it.")


def _tokens(help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(help_text=help_text)


def _seconds(help_text: str) -> serializers.FloatField:
    return serializers.FloatField(allow_null=True, help_text=f"{help_text} Null until learnt.")


class InspectionSerializer(serializers.Serializer[Any]):
    cause = serializers.ChoiceField(advice.CAUSES)
    finding = serializers.CharField()
    advice = serializers.CharField()
    first_tokens = serializers.IntegerField()
    second_tokens = serializers.IntegerField()
    block_size = serializers.IntegerField()
    shared_tokens = _tokens("The length of the shared prefix.")
    reusable_tokens = _tokens("The shared ones that the cache can serve, in whole blocks.")
    computed_tokens = _tokens("The rest of the second prompt.")
    stranded_tokens = _tokens("In both prompts, but after they part, so computed again.")
    computed_seconds = _seconds("For the computed tokens.")
    stranded_seconds = _seconds("For the stranded tokens.")
    place = serializers.CharField(help_text="Where the requests part, as in messages[0].content.")
    before = serializers.CharField(help_text="The end of the shared prefix, as the model sees it.")
    first_after = serializers.CharField(help_text="How the first prompt goes on.")
    second_after = serializers.CharField(help_text="How the second does.")


@extend_schema(tags=["prompts"])
class Prompts(viewsets.ViewSet):
    @extend_schema(
        summary="Stream a chat's next turn, and how it was served",
        request=ChatSerializer,
        responses={(200, streams.CONTENT_TYPE): OpenApiResponse(str, _EVENTS), 429: _BUSY},
    )
    @action(detail=False, methods=["post"])
    def playground(self, request: Request, workspace: str, name: str) -> StreamingHttpResponse:
        service, user_name = find_service(request, workspace, name), user_of(request).username
        chat = validated(ChatSerializer, request.data)
        return streams.respond(user_name, playground.turn(service, user_name, chat))

    @extend_schema(
        summary="Find where two requests' shared prefix ends",
        request=PairSerializer,
        responses={200: InspectionSerializer, 429: _BUSY},
    )
    @action(detail=False, methods=["post"])
    def inspect(self, request: Request, workspace: str, name: str) -> Response:
        service = find_service(request, workspace, name, Role.VIEWER)
        pair = validated(PairSerializer, request.data)
        with seats.COMPARISONS.take(user_of(request).username):
            found = inspector.inspect(service, **pair)
        return Response(InspectionSerializer(found).data)
