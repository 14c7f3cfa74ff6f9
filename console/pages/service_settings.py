"""The Settings tab: a service's spec, its export, and its revisions."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_GET

from console.exports import exported
from console.pages.services import live_tab, render_service, service_page
from console.paging import page_of
from deployments import previews, proposals, spec_files
from deployments.errors import Conflict, Refused
from deployments.models import Service

_REVISIONS_A_PAGE = 10


@require_GET
@service_page
@live_tab()
def settings(request: HttpRequest, service: Service) -> HttpResponse:
    revisions = service.revisions.defer("spec_document", "model_document", "embedder_document")
    context = {
        "yaml": spec_files.export(service.spec),
        "page": page_of(request, revisions, _REVISIONS_A_PAGE),
    }
    return render_service(request, service, "settings", context)


@require_GET
@service_page
def export(request: HttpRequest, service: Service) -> HttpResponse:
    if (file_format := request.GET.get("format", "yaml")) not in spec_files.MEDIA_TYPES:
        raise Http404
    return exported(service, file_format)


@require_GET
@service_page
def revision(request: HttpRequest, service: Service, number: int) -> HttpResponse:
    found = get_object_or_404(service.revisions, number=number)
    context: dict[str, Any] = {"revision": found, "yaml": spec_files.export(found.spec)}
    try:
        context["preview"] = previews.preview(proposals.of_revision(service, found))
    except (Refused, Conflict) as refusal:
        context["refusal"] = str(refusal)
    return render_service(request, service, "revision", context)
