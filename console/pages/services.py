"""The Inference Service list, and a service's own pages."""

import shlex
from collections.abc import Callable
from typing import Any

import yaml
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

from console.access import find_service, find_workspace, user_of
from console.examples import endpoint_curl
from deployments import actions, configs, keys, planning
from deployments.errors import Conflict, Refused
from deployments.models import Role, Service
from deployments.runtimes.registry import runtime_of

_PAGE_SIZE = 50
_SHOWN_EVENTS = 30
_SHOWN_LINES = 1000
_ACTIONS: dict[str, Callable[[Service, HttpRequest], Service]] = {
    "start": lambda service, _: actions.start(service),
    "stop": lambda service, _: actions.stop(service),
    "restart": lambda service, _: actions.restart(service),
    "delete": lambda service, _: actions.delete(service),
    "scale": lambda service, request: actions.update(
        service, {"replicas": request.POST.get("replicas", "")}
    ),
}


def render_service(
    request: HttpRequest, service: Service, tab: str, context: dict[str, Any]
) -> HttpResponse:
    """A tab of the service's page, or only its live parts when htmx asks."""
    context |= {
        "section": "services",
        "workspace": service.workspace,
        "may_write": service.workspace.is_writable_by(user_of(request)),
        "service": service,
        "tab": tab,
    }
    if "HX-Request" in request.headers:
        return render(request, "services/_refresh.html", context)
    fit = planning.plan(service.workspace, service.spec, service.model, service).fit
    return render(request, f"services/{tab}.html", context | {"fit": fit})


def service_page(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    def found(request: HttpRequest, workspace: str, name: str, **rest: Any) -> HttpResponse:
        try:
            service = find_service(request, workspace, name)
        except Http404:
            if "HX-Request" not in request.headers:
                raise
            return HttpResponseClientRedirect(reverse("services", args=[workspace]))  # deleted
        return view(request, service, **rest)

    return found


@require_GET
def listing(request: HttpRequest, workspace: str) -> HttpResponse:
    place = find_workspace(request, workspace)
    services = place.services.prefetch_related("pods")
    context = {
        "section": "services",
        "workspace": place,
        "may_write": place.is_writable_by(user_of(request)),
        "page": Paginator(services, _PAGE_SIZE).get_page(request.GET.get("page")),
    }
    live = "HX-Request" in request.headers
    return render(request, "services/_table.html" if live else "services/list.html", context)


@require_GET
@service_page
def overview(request: HttpRequest, service: Service) -> HttpResponse:
    pods = list(service.pods.all())
    parts = [
        (role, [pod for pod in pods if pod.role == role])
        for role in Role
        if configs.replicas(service, role)
    ]
    context = {
        "parts": parts,
        "events": service.events.all()[:_SHOWN_EVENTS],
        "curl": endpoint_curl(service),
        "yaml": yaml.safe_dump(service.spec_document, sort_keys=False, allow_unicode=True),
    }
    return render_service(request, service, "overview", context)


@require_GET
@service_page
def state(request: HttpRequest, service: Service) -> HttpResponse:
    context = {"workspace": service.workspace, "service": service}
    return render(request, "services/_state.html", context)


@require_GET
@service_page
def logs(request: HttpRequest, service: Service) -> HttpResponse:
    pods = list(service.pods.all())
    context: dict[str, Any] = {"pods": pods}
    asked = [pod for pod in pods if pod.name == request.GET.get("pod")]
    if pod := next(iter(asked or pods), None):
        runtime = runtime_of(service.workspace.region)
        lines = "".join(runtime.log(pod)).splitlines()[-_SHOWN_LINES:]
        command = shlex.join(runtime.command_line(pod))
        context |= {"pod": pod, "log": "\n".join(lines), "command": command}
    return render_service(request, service, "logs", context)


@require_http_methods(["GET", "POST"])
@service_page
def key_list(request: HttpRequest, service: Service) -> HttpResponse:
    context: dict[str, Any] = {"keys": service.keys.all()}
    if request.method == "POST":
        try:
            _, key = keys.create_key(service, request.POST.get("tenant", ""))
            context |= {"key": key, "curl": endpoint_curl(service, key)}
        except Refused as refusal:
            context |= {"error": str(refusal), "tenant": request.POST.get("tenant")}
    return render_service(request, service, "keys", context)


@require_POST
@service_page
def revoke_key(request: HttpRequest, service: Service, key_id: int) -> HttpResponse:
    keys.revoke_key(get_object_or_404(service.keys, pk=key_id))
    return redirect("keys", service.workspace.name, service.name)


@require_POST
@service_page
def act(request: HttpRequest, service: Service, action: str) -> HttpResponse:
    if action not in _ACTIONS:
        raise Http404
    try:
        _ACTIONS[action](service, request)
    except (Refused, Conflict) as refusal:
        messages.error(request, f"Nothing was changed. {refusal}")
    if action == "delete":
        return redirect("services", service.workspace.name)
    return redirect("service", service.workspace.name, service.name)
