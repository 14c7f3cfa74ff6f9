from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_GET

from console.access import user_of
from deployments.models import Region, Workspace


@require_GET
def home(request: HttpRequest, region: str | None = None) -> HttpResponse:
    workspaces = Workspace.objects.visible_to(user_of(request))
    regions = Region.objects.filter(workspaces__in=workspaces).distinct()
    chosen = get_object_or_404(regions, name=region) if region else regions.first()
    context = {
        "regions": regions,
        "region": chosen,
        "workspaces": workspaces.filter(region=chosen).annotate(service_count=Count("services")),
    }
    return render(request, "places.html", context)
