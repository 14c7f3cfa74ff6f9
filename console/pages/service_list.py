"""The Inference Service list."""

import threading
from uuid import UUID

from cachetools import TTLCache, cached
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.http import require_GET

from console import live
from console.access import find_workspace, user_of
from console.paging import page_of
from deployments import listing
from deployments.models import Role, Service, Status

# A second pod can go down without changing the reason, which names the first.
_MAX_AGE_SECONDS = 12
_READY = Count("pods", filter=Q(pods__role=Role.INFERENCE, pods__status=Status.RUNNING))


@require_GET
def services(request: HttpRequest, workspace: str) -> HttpResponse:
    place = find_workspace(request, workspace)
    search, status = request.GET.get("search", "").strip(), request.GET.get("status", "")
    status = status if status in Status.values else ""
    found = listing.services_of(place, search, status)
    states = found.values_list("uid", "generation", "status", "reason")
    page = page_of(request, states)
    counts = listing.count_by_status(place)

    def draw() -> HttpResponse:
        is_fragment = "HX-Request" in request.headers
        context = {
            "section": "services",
            "workspace": place,
            "may_write": place.is_writable_by(user_of(request)),
            "search": search,
            "status": status,
            "statuses": Status.values,
            "counts": counts,
            "page": page,
            "rows": (_drawn_lately if is_fragment else _draw_rows)(request.path, tuple(page)),
        }
        return render(request, f"services/{'_table' if is_fragment else 'list'}.html", context)

    facts = search, status, list(page), page.number, page.paginator.count, counts
    return live.answer(request, draw, facts, _MAX_AGE_SECONDS)


def _draw_rows(path: str, states: tuple[tuple[UUID, int, str, str], ...]) -> str:
    """The same for everyone who may see them."""
    shown = Service.objects.filter(uid__in=[uid for uid, *_ in states])
    context = {"path": path, "services": shown.annotate(ready=_READY).order_by("name")}
    return render_to_string("services/_rows.html", context)


# A new status anywhere in the workspace changes the counts above the rows, in every open tab.
_drawn_lately = cached(TTLCache(maxsize=100, ttl=3), condition=threading.Condition())(_draw_rows)
