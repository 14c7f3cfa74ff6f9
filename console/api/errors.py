from typing import Any

from rest_framework import status
from rest_framework.exceptions import ParseError, UnsupportedMediaType
from rest_framework.response import Response
from rest_framework.views import exception_handler

from deployments.errors import Conflict, Refused
from deployments.spec import nest


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    match error:
        case Refused():
            return Response(nest(error.errors), status.HTTP_400_BAD_REQUEST)
        case Conflict():
            return Response({"detail": str(error)}, status.HTTP_409_CONFLICT)
        case RecursionError():
            error = ParseError("The body is nested too deeply.")
        case UnsupportedMediaType():
            advice = "Send Content-Type: application/json or application/yaml."
            error = UnsupportedMediaType("", f"{error.detail} {advice}")
    return exception_handler(error, context)
