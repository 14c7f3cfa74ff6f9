from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, URLResolver, include, path

from console.pages import dashboard, places, results, services, tokens
from console.wizard import views as wizard


@login_not_required
def health(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok", content_type="text/plain")


service = [
    path("", services.overview, name="service"),
    path("state/", services.state, name="service-state"),
    path("monitoring/", dashboard.of_service, name="monitoring"),
    path("result-cache/", results.tab, name="results"),
    path("result-cache/invalidate/", results.invalidate, name="invalidate"),
    path("logs/", services.logs, name="logs"),
    path("keys/", services.key_list, name="keys"),
    path("keys/<int:key_id>/revoke/", services.revoke_key, name="revoke-key"),
    path("edit/", wizard.begin, name="edit"),
    path("<slug:action>/", services.act, name="act"),
]
workspace: list[URLPattern | URLResolver] = [
    path("services/", services.listing, name="services"),
    path("services/<slug:name>/", include(service)),
    path("dashboard/", dashboard.of_workspace, name="dashboard"),
    path("deploy/", wizard.scenarios, name="scenarios"),
    path("deploy/llm/", wizard.begin, name="begin"),
    path("deploy/llm/<uuid:draft_id>/deployed/", wizard.deployed, name="deployed"),
    path("deploy/llm/<uuid:draft_id>/<slug:slug>/", wizard.step, name="wizard"),
]
urlpatterns = [
    path("", places.home, name="home"),
    path("regions/<slug:region>/", places.home, name="region"),
    path("workspaces/<slug:workspace>/", include(workspace)),
    path("tokens/", tokens.listing, name="tokens"),
    path("tokens/<int:token_id>/revoke/", tokens.revoke, name="revoke-token"),
    path("sign-in/", LoginView.as_view(template_name="sign_in.html"), name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("api/v1/", include("console.api.urls")),
    path("healthz", health),
]
