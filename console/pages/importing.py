"""The Import page. What it applies is always what its dry run has just shown."""

import hashlib
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from console.access import find_workspace, user_of
from deployments import actions, previews, proposals, spec_files
from deployments.errors import Conflict, Refused
from deployments.models import Workspace


@require_http_methods(["GET", "POST"])
def import_spec(request: HttpRequest, workspace: str) -> HttpResponse:
    place = find_workspace(request, workspace)
    context: dict[str, Any] = {
        "section": "services",
        "workspace": place,
        "may_write": place.is_writable_by(user_of(request)),
    }
    if request.method == "GET":
        context["text"] = _starting_text(request, place)
        return render(request, "services/import.html", context)
    context["text"] = request.POST.get("text", "")
    try:
        if upload := request.FILES.get("file"):
            context["text"] = spec_files.text_of(upload.read(spec_files.LARGEST_FILE + 1))
        proposal = proposals.of_file(place, spec_files.read_yaml(context["text"].encode()))
        seal, seen = _seal(proposal), request.POST.get("apply")
        if seen == seal:
            return redirect("service", place.name, actions.carry_out(proposal).name)
        preview = previews.preview(proposal)
        context |= {"preview": preview, "target": proposal.service, "seal": seal, "stale": seen}
    except Refused as refusal:
        context["errors"] = refusal.lines
    except Conflict as conflict:
        context["errors"] = [str(conflict)]
    return render(request, "services/import.html", context)


def _starting_text(request: HttpRequest, workspace: Workspace) -> str:
    if not (name := request.GET.get("edit") or request.GET.get("clone")):
        return ""
    service = get_object_or_404(workspace.services, name=name)
    if "clone" in request.GET:
        name = proposals.name_for_clone(service)
    return spec_files.export(service.spec.model_copy(update={"name": name}))


def _seal(proposal: proposals.Proposal) -> str:
    """Differs once the text or the service has been changed."""
    present = proposal.service and (proposal.service.pk, proposal.service.revision)
    shown = proposal.spec.document(), proposal.model.revision, present
    return hashlib.sha256(repr(shown).encode()).hexdigest()
