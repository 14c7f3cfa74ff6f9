from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views.decorators.http import require_safe

from console.routes import accounts, monitoring, places, prompts, services


@login_not_required
@require_safe
def health(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok", content_type="text/plain")


urlpatterns = [
    *accounts.pages,
    *places.pages,
    *monitoring.pages,
    *prompts.pages,
    *services.pages,  # last, since it takes any other word after a service as an action
    path("api/v1/", include("console.api.urls")),
    path("healthz", health, name="health"),
]
