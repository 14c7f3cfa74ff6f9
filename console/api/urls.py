from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt

from console.api import reference
from console.routes import accounts, monitoring, places, prompts, services


@csrf_exempt
@login_not_required
def unknown_route(request: HttpRequest) -> JsonResponse:
    detail = "No such route. Routes end in a slash, and /api/v1/docs/ lists them."
    return JsonResponse({"detail": detail}, status=404)


urlpatterns = [
    path("schema/", reference.schema, name="api-schema"),
    path("docs/", reference.page, name="api-docs"),
    *(url for part in (accounts, places, monitoring, prompts, services) for url in part.api.urls),
    re_path("", unknown_route),
]
