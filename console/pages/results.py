"""A service's Result cache tab."""

from dataclasses import asdict
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.views.decorators.http import require_GET, require_POST

from console.access import user_of
from console.pages.dashboard import CHART_MINUTES
from console.pages.services import render_service, service_page
from deployments.errors import Conflict, Refused
from deployments.models import Service
from deployments.results import figures, invalidation, monitoring, replicas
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
    reports, rows = monitoring.collect(service), service.result_usage.all()
    minutes = figures.by_minute(rows, CHART_MINUTES)
    may_see_prompts = service.workspace.is_writable_by(user_of(request))
    hits = replicas.semantic_hits(reports).results if may_see_prompts else []
    return {
        "total": figures.total(rows),
        "tenants": figures.grouped(rows, "tenant").items(),
        "chart": [{"time": time.timestamp(), **asdict(counts)} for time, counts in minutes.items()],
        "lookup_times": figures.lookup_times(service).items(),
        "spaces": replicas.spaces(reports),
        "timeouts": sorted(set(replicas.redis_timeouts_ms(reports).values())),
        "tunings": monitoring.tuning_events(service)[:_SHOWN_EVENTS],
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
