"""What a service's buttons and dialogs do."""

from collections.abc import Callable

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

from console.pages.services import service_page
from deployments import actions, planning, proposals
from deployments.errors import Conflict, Refused
from deployments.models import Intent, Service

_ACTIONS: dict[str, Callable[[Service, QueryDict], Service]] = {
    "start": lambda service, _: actions.start(service),
    "stop": lambda service, _: actions.stop(service),
    "restart": lambda service, _: actions.restart(service),
    "delete": lambda service, _: actions.delete(service),
    "scale": lambda service, form: actions.update(service, {"replicas": form.get("replicas", "")}),
    "clone": lambda service, form: actions.clone(service, form.get("name", "")),
}


@require_POST
@service_page
def act(request: HttpRequest, service: Service, action: str) -> HttpResponse:
    if action not in _ACTIONS:
        raise Http404
    return _attempt(request, service, lambda: _ACTIONS[action](service, request.POST))


@require_POST
@service_page
def roll_back(request: HttpRequest, service: Service, number: int) -> HttpResponse:
    revision = get_object_or_404(service.revisions, number=number)
    return _attempt(
        request, service, lambda: actions.carry_out(proposals.of_revision(service, revision))
    )


@require_GET
@service_page
def rolling(request: HttpRequest, service: Service) -> HttpResponse:
    """The Restart dialog asks for this as it opens, so that no other page needs the fit."""
    return render(request, "parts/rolling.html", {"fit": planning.present_fit(service)})


def _attempt(request: HttpRequest, service: Service, action: Callable[[], Service]) -> HttpResponse:
    from_dialog = "HX-Request" in request.headers
    try:
        service = action()
    except (Refused, Conflict) as refusal:
        if from_dialog:  # which stays open, with what was typed
            return render(request, "services/_refusal.html", {"refusal": refusal})
        messages.error(request, f"Nothing was changed. {refusal}")
    if service.intent == Intent.DELETE:
        url = reverse("services", args=[service.workspace.name])
    else:
        url = reverse("service", args=[service.workspace.name, service.name])
    return HttpResponseClientRedirect(url) if from_dialog else redirect(url)
