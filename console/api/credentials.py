"""API tokens, endpoint keys, a workspace's hub token, and one's password."""

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiResponse, extend_schema, extend_schema_view
from rest_framework import mixins, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console import passwords, tokens
from console.access import Role, find_workspace, user_of
from console.api import credential_serializers as serializers
from console.api.calls import service_of, validated
from console.models import ApiToken
from deployments import hub_tokens, keys
from deployments.models import EndpointKey


@extend_schema(tags=["tokens"])
@extend_schema_view(
    list=extend_schema(summary="List your API tokens"),
    destroy=extend_schema(summary="Revoke a token"),
)
class Tokens(mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet[ApiToken]):
    serializer_class = serializers.ApiTokenSerializer
    queryset = ApiToken.objects.none()
    lookup_value_converter = "int"

    def get_queryset(self) -> QuerySet[ApiToken]:
        return user_of(self.request).api_tokens.all()

    @extend_schema(
        summary="Create an API token",
        description="It expires no later than the token that asks for it.",
        request=serializers.WantedTokenSerializer,
        responses={201: serializers.NewTokenSerializer},
    )
    def create(self, request: Request) -> Response:
        asked = validated(serializers.WantedTokenSerializer, request.data)
        limits = (asked["expires_at"], getattr(request.auth, "expires_at", None))
        expires_at = min(filter(None, limits), default=None)
        token, text = tokens.create_token(user_of(request), asked["name"], expires_at)
        shown = serializers.NewTokenSerializer(token, context={"text": text})
        return Response(shown.data, status.HTTP_201_CREATED)

    def perform_destroy(self, instance: ApiToken) -> None:
        tokens.revoke_token(instance)


@extend_schema(tags=["keys"])
@extend_schema_view(
    list=extend_schema(summary="List endpoint keys"), destroy=extend_schema(summary="Revoke a key")
)
class Keys(mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet[EndpointKey]):
    serializer_class = serializers.KeySerializer
    queryset = EndpointKey.objects.none()
    lookup_value_converter = "int"

    def get_queryset(self) -> QuerySet[EndpointKey]:
        return service_of(self).keys.all()

    @extend_schema(
        summary="Create an endpoint key",
        request=serializers.WantedKeySerializer,
        responses={201: serializers.NewKeySerializer},
    )
    def create(self, request: Request, **_: str) -> Response:
        service = service_of(self)
        asked = validated(serializers.WantedKeySerializer, request.data)
        key, text = keys.create_key(service, **asked)
        shown = serializers.NewKeySerializer(key, context={"text": text})
        return Response(shown.data, status.HTTP_201_CREATED)

    def perform_destroy(self, instance: EndpointKey) -> None:
        keys.revoke_key(instance)


@extend_schema(tags=["secrets"])
class Secrets(viewsets.ViewSet):
    @extend_schema(summary="Whether a hub token is set", responses=serializers.HubTokenSerializer)
    @action(detail=False, url_path="hub-token")
    def hub_token(self, request: Request, workspace: str) -> Response:
        standing = hub_tokens.standing(find_workspace(request, workspace, Role.ADMIN))
        return Response(serializers.HubTokenSerializer(standing).data)

    @extend_schema(
        summary="Set the hub token",
        request=serializers.WantedHubTokenSerializer,
        responses=serializers.HubTokenSerializer,
    )
    @hub_token.mapping.put
    def set_hub_token(self, request: Request, workspace: str) -> Response:
        place = find_workspace(request, workspace, Role.ADMIN)
        asked = validated(serializers.WantedHubTokenSerializer, request.data)
        hub_tokens.set_token(place, asked["token"])
        return Response(serializers.HubTokenSerializer(hub_tokens.standing(place)).data)

    @extend_schema(summary="Remove the hub token", responses={204: None})
    @hub_token.mapping.delete
    def remove_hub_token(self, request: Request, workspace: str) -> Response:
        hub_tokens.remove_token(find_workspace(request, workspace, Role.ADMIN))
        return Response(status=status.HTTP_204_NO_CONTENT)


@extend_schema(tags=["account"])
class Account(viewsets.ViewSet):
    @extend_schema(
        summary="Change your password",
        request=serializers.PasswordChangeSerializer,
        responses={
            204: None,
            429: OpenApiResponse(
                {"$ref": "#/components/schemas/Problem"}, "Too many wrong passwords."
            ),
        },
    )
    @action(detail=False, methods=["post"])
    def password(self, request: Request) -> Response:
        asked = validated(serializers.PasswordChangeSerializer, request.data)
        passwords.change_own_password(
            request._request, asked["current_password"], asked["new_password"]
        )
        return Response(status=status.HTTP_204_NO_CONTENT)
