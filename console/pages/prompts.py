"""A service's Playground and Inspector tabs."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_http_methods
from rest_framework.exceptions import Throttled

from console import seats
from console.access import Role, find_service, user_of
from console.bars import stack
from console.examples import endpoint_curl
from console.pages.services import render_service, service_page
from deployments.errors import Conflict, Refused
from deployments.models import Service
from deployments.prompts import examples, inspector, playground, serving


@require_GET
@service_page
def playground_tab(request: HttpRequest, service: Service) -> HttpResponse:
    longest = min(playground.MOST_TOKENS, service.sizing.max_model_len)
    context = {
        "why_not": playground.why_not(service),
        "is_serving": bool(serving.routers(service)),
        "curl": endpoint_curl(service),
        "tenant": playground.tenant_of(user_of(request).username),
        "usual_tokens": min(playground.USUAL_TOKENS, longest // 4),
        "most_tokens": longest,
    }
    return render_service(request, service, "playground", context)


@require_http_methods(["GET", "POST"])
def inspector_tab(request: HttpRequest, workspace: str, name: str) -> HttpResponse:
    if request.method == "GET":
        return _example(request, workspace, name)
    # It changes nothing, and is a POST only to keep prompts out of addresses.
    service = find_service(request, workspace, name, Role.VIEWER)
    # Browsers send each line break of a form as CRLF.
    typed = {side: request.POST.get(side, "").replace("\r\n", "\n") for side in ("first", "second")}
    return _inspector(request, service, typed)


@service_page
def _example(request: HttpRequest, service: Service) -> HttpResponse:
    example = examples.for_model(service.model.chats).get(request.GET.get("example", ""))
    if not example or "HX-Request" in request.headers:
        return _inspector(request, service, {})
    return _inspector(request, service, {"first": example.first, "second": example.second})


def _inspector(request: HttpRequest, service: Service, typed: dict[str, str]) -> HttpResponse:
    context = {
        "why_not": inspector.why_not(service),
        "is_serving": bool(serving.routers(service)),
        "examples": examples.for_model(service.model.chats),
        "typed": typed,
    }
    verdict = _verdict(request, service, typed) if typed else {}
    return render_service(request, service, "inspector", context | verdict)


def _verdict(request: HttpRequest, service: Service, typed: dict[str, str]) -> dict[str, Any]:
    try:
        with seats.COMPARISONS.take(user_of(request).username):
            found = inspector.inspect(service, **typed)
    except Refused as refusal:
        return {"errors": refusal.errors}
    except (Conflict, Throttled) as problem:
        return {"problem": str(problem)}
    parts = {
        "reused": found.reusable_tokens,
        "stranded": found.stranded_tokens,
        "computed": max(0, found.computed_tokens - found.stranded_tokens),
    }
    return {"found": found, "segments": stack(parts)}
