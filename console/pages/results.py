"""A service's Result cache tab."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.views.decorators.http import require_GET, require_POST

from console import charts
from console.access import user_of
from console.pages.services import render_service, service_page
from deployments.errors import Conflict, Refused
from deployments.history.collecting import collect, tuning_events
from deployments.history.lifetime import lifetime
from deployments.history.store import Kind, Subject
from deployments.history.timeline import timeline
from deployments.history.windows import Window
from deployments.models import Service
from deployments.results import invalidation, replicas
from deployments.results.selection import EntryFilter

_SHOWN_EVENTS = 30
_SHOWN_SEMANTIC_HITS = 20


@require_GET
@service_page
def tab(request: HttpRequest, service: Service) -> HttpResponse:
    context: dict[str, Any] = {"cache": service.spec.result_cache}
    if service.spec.result_cache.enabled:
        context |= _live_parts(request, service)
        # Listing entries costs the routers work, so the page does not do it every second.
        if "HX-Request" not in request.headers:
            context |= _entries(request, service)
    return render_service(request, service, "results", context)


@require_POST
@service_page
def invalidate(request: HttpRequest, service: Service) -> HttpResponse:
    selection = _filled_in(request.POST)
    try:
        if not selection and "everything" not in request.POST:
            raise Refused.field("detail", "Give a tenant, a tag or a key.")
        receipt = invalidation.invalidate(service, selection)
    except (Refused, Conflict) as refusal:
        messages.error(request, f"Nothing was changed. {refusal}")
    else:
        tell = messages.warning if receipt.unacknowledged else messages.success
        tell(request, receipt.message)
    return redirect("results", service.workspace.name, service.name)


def _live_parts(request: HttpRequest, service: Service) -> dict[str, Any]:
    reports = collect(service)
    life, hour = lifetime(service), timeline(Subject.of(service), Window.named("1h"))
    may_see_prompts = service.workspace.is_writable_by(user_of(request))
    hits = replicas.semantic_hits(reports).results if may_see_prompts else []
    return {
        "total": life.total.lookups,
        "tenants": life.lookups_by(Kind.TENANT).items(),
        "chart": charts.over_time(hour)["lookups"],
        "lookup_times": life.total.lookup_times.items(),
        "spaces": replicas.spaces(reports),
        "timeouts": sorted(set(replicas.redis_timeouts_ms(reports).values())),
        "tunings": tuning_events(service)[:_SHOWN_EVENTS],
        "semantic_hits": hits[:_SHOWN_SEMANTIC_HITS],
        "unanswered": replicas.unanswered(reports),
    }


def _entries(request: HttpRequest, service: Service) -> dict[str, Any]:
    wanted = _filled_in(request.GET)
    try:
        listing = replicas.entries(service, EntryFilter.of(wanted))
    except Refused as refusal:
        return {"wanted": wanted, "filter_error": str(refusal)}
    return {"wanted": wanted, "entries": listing, "most_listed": replicas.MOST_LISTED}


def _filled_in(form: QueryDict) -> dict[str, str]:
    typed = {name: form.get(name, "").strip() for name in EntryFilter.model_fields}
    return {name: text for name, text in typed.items() if text}
