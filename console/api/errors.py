import logging
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.db.models import ProtectedError
from rest_framework import status
from rest_framework.exceptions import ParseError, UnsupportedMediaType, ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from console.throttle import LockedOut
from deployments.errors import Conflict, Refused, SetupError
from deployments.runtimes.local.supervisor import SupervisorUnreachable
from deployments.spec import nest
from deployments.units import show_size

logger = logging.getLogger(__name__)


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    match error:
        case Refused():
            return Response(nest(error.errors), status.HTTP_400_BAD_REQUEST)
        case Conflict():
            return _problem(error, status.HTTP_409_CONFLICT)
        case ProtectedError():
            return _problem("This is in use, so it cannot be deleted.", status.HTTP_409_CONFLICT)
        case RequestDataTooBig():
            most = show_size(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
            return _problem(f"A body may have {most}.", status.HTTP_413_REQUEST_ENTITY_TOO_LARGE)
        case LockedOut():
            response = _problem(error, status.HTTP_429_TOO_MANY_REQUESTS)
            response["Retry-After"] = error.seconds
            return response
        case SetupError() | SupervisorUnreachable():
            return _problem(error, status.HTTP_503_SERVICE_UNAVAILABLE)
        case OperationalError():
            logger.warning("The database failed: %s", error)
            detail = "The database is busy, down or out of disk space. Try again shortly."
            return _problem(detail, status.HTTP_503_SERVICE_UNAVAILABLE)
        case ValidationError(detail=list()):
            error = ValidationError({"detail": error.detail})
        case RecursionError():
            error = ParseError("The body is nested too deeply.")
        case UnsupportedMediaType():
            advice = "Send Content-Type: application/json or application/yaml."
            error = UnsupportedMediaType("", f"{error.detail} {advice}")
    return exception_handler(error, context)


def _problem(detail: object, code: int) -> Response:
    return Response({"detail": str(detail)}, code)
