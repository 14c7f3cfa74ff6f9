from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.renderers import OpenApiJsonRenderer2, OpenApiYamlRenderer2
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from console.api import networks, results, views
from console.middleware import CONTENT_POLICY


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


_SERVICES = "workspaces/<slug:workspace>/services"
router = SimpleRouter(use_regex_path=False)
router.register("workspaces", views.Workspaces, "api-workspace")
router.register(
    "regions/<slug:region>/vpcs/<slug:vpc>/security-groups", networks.SecurityGroups, "api-group"
)
router.register(_SERVICES, views.Services, "api-service")
router.register(f"{_SERVICES}/<slug:name>/events", views.Events, "api-event")
router.register(f"{_SERVICES}/<slug:name>/keys", views.Keys, "api-key")
router.register(f"{_SERVICES}/<slug:name>/result-cache", results.ResultCache, "api-results")

schema = SpectacularAPIView.as_view(renderer_classes=[OpenApiJsonRenderer2, OpenApiYamlRenderer2])
docs = Docs.as_view(url_name="api-schema")
docs.login_required = True  # type: ignore[attr-defined]

urlpatterns = [
    path("schema/", schema, name="api-schema"),
    path("docs/", docs, name="api-docs"),
    *router.urls,
    re_path("", unknown_route),
]
