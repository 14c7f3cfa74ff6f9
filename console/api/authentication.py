from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication
from rest_framework.exceptions import AuthenticationFailed

from console import local_token
from console.access import first_administrator
from console.models import ApiToken


class TokenAuthentication(authentication.TokenAuthentication):
    """Asks the database each time, so that a revoked token fails at once."""

    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, ApiToken | None]:
        if local_token.is_valid(settings.HOME, key) and (administrator := first_administrator()):
            return administrator, None
        token = ApiToken.find(key)
        if not token or not token.user.is_active:
            raise AuthenticationFailed("This is no API token. Make one with `keepwarm token`.")
        if token.expired:
            raise AuthenticationFailed("This token has expired. Make another under API tokens.")
        return token.user, token


class TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = TokenAuthentication
    name = "token"
    priority = 1

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
