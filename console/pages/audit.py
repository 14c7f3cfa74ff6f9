from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from console.access import find_audited
from console.api.audit import AuditFilterSerializer
from console.paging import page_of
from deployments import audit
from deployments.models.audit import AuditEntry


@require_GET
def listing(request: HttpRequest, workspace: str | None = None) -> HttpResponse:
    within = find_audited(request, workspace)
    wanted = AuditFilterSerializer(data=request.GET)
    entries = AuditEntry.objects.none()
    if wanted.is_valid():
        entries = audit.entries(within, **wanted.validated_data)
    actions = audit.actions(within)
    context = {
        "section": "workspace-audit" if within else "audit",
        "workspace": within,
        "typed": request.GET,
        "errors": wanted.errors,
        "is_filtered": any(request.GET.get(name) for name in wanted.get_fields()),
        "actions": {"": "Any"} | _with_kinds([*actions, request.GET.get("action", "")]),
        "page": page_of(request, entries),
    }
    return render(request, "audit.html", context)


def _with_kinds(actions: list[str]) -> dict[str, str]:
    names = {name for action in actions if action for name in (action.partition(".")[0], action)}
    return {name: name if "." in name else f"{name} (all)" for name in sorted(names)}
