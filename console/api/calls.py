"""What a REST call names in its path, and what it sends."""

from typing import Any

from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from console.access import find_service
from deployments.models import Service


def service_of(view: APIView) -> Service:
    return find_service(view.request, view.kwargs["workspace"], view.kwargs["name"])


def validated(kind: type[Serializer[Any]], given: object) -> dict[str, Any]:
    """A body or a query, or else the call gets 400."""
    serializer = kind(data=given)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
