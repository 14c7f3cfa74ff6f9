from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.renderers import OpenApiJsonRenderer2, OpenApiYamlRenderer2
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.request import Request
from rest_framework.response import Response

from console.middleware import CONTENT_POLICY
from console.routes import accounts, monitoring, places, prompts, services


class Docs(SpectacularSwaggerSplitView):
    def finalize_response(
        self, request: Request, response: Response, *args: Any, **kwargs: Any
    ) -> Response:
        # Swagger's page styles itself inline.
        response["Content-Security-Policy"] = f"{CONTENT_POLICY}; style-src 'self' 'unsafe-inline'"
        return super().finalize_response(request, response, *args, **kwargs)


@csrf_exempt
@login_not_required
def unknown_route(request: HttpRequest) -> JsonResponse:
    detail = "No such route. Routes end in a slash, and /api/v1/docs/ lists them."
    return JsonResponse({"detail": detail}, status=404)



schema = SpectacularAPIView.as_view(renderer_classes=[OpenApiJsonRenderer2, OpenApiYamlRenderer2])
docs = Docs.as_view(url_name="api-schema")
docs.login_required = True  # type: ignore[attr-defined]

urlpatterns = [
    path("schema/", schema, name="api-schema"),
    path("docs/", docs, name="api-docs"),
    *(url for part in (accounts, places, monitoring, prompts, services) for url in part.api.urls),
    re_path("", unknown_route),
]
