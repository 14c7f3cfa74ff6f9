"""The Inference Service list."""

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from console import live
from console.access import find_workspace, user_of
from console.paging import page_of
from deployments import listing
from deployments.models import Role, Status

# A second pod can go down without changing the reason, which names the first.
_MAX_AGE_SECONDS = 15
_READY = Count("pods", filter=Q(pods__role=Role.INFERENCE, pods__status=Status.RUNNING))


@require_GET
def services(request: HttpRequest, workspace: str) -> HttpResponse:
    place = find_workspace(request, workspace)
    search, status = request.GET.get("search", "").strip(), request.GET.get("status", "")
    status = status if status in Status.values else ""
    found = listing.services_of(place, search, status)
    states = found.values_list("pk", "generation", "status", "reason")
    page = page_of(request, states)
    counts = listing.count_by_status(place)

    def draw() -> HttpResponse:
        shown = place.services.filter(pk__in=[row[0] for row in page])
        context = {
            "section": "services",
            "workspace": place,
            "may_write": place.is_writable_by(user_of(request)),
            "search": search,
            "status": status,
            "statuses": Status.values,
            "counts": counts,
            "page": page,
            "services": shown.annotate(ready=_READY).order_by("name"),
        }
        is_fragment = "HX-Request" in request.headers
        return render(request, f"services/{'_table' if is_fragment else 'list'}.html", context)

    facts = search, status, list(page), page.number, page.paginator.count, counts
    return live.answer(request, draw, facts, _MAX_AGE_SECONDS)
