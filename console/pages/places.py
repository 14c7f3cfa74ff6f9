"""The home page, a workspace's settings, and the front page of Administration."""

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_GET

from console.access import Role, require_administrator, user_of
from console.administration import resources
from console.administration.resource import Resource
from console.administration.tables import table_of
from deployments import ledger
from deployments.administration.regions import Regions
from deployments.fit.quota import TITLES, QuotaLine
from deployments.models import Region, Service, Status, Workspace

_TROUBLED = (Status.FAILED, Status.DEGRADED, Status.WAITING)


@require_GET
def home(request: HttpRequest, region: str | None = None) -> HttpResponse:
    user = user_of(request)
    regions = Regions(user).rows()
    chosen = get_object_or_404(regions, name=region) if region else regions.order_by("pk").first()
    workspaces = Workspace.objects.visible_to(user).filter(region=chosen)
    counted = workspaces.annotate(
        service_count=Count("services"),
        running=Count("services", filter=Q(services__status=Status.RUNNING)),
        troubled=Count("services", filter=Q(services__status__in=_TROUBLED)),
    ).order_by("name")
    is_new = not Service.objects.filter(workspace__in=workspaces).exists()
    first = workspaces.first() if is_new else None
    context = {
        "section": "home",
        "regions": [(each, ledger.whole_of(each)) for each in regions],
        "region": chosen,
        "workspaces": counted,
        "first": first if first and first.is_writable_by(user) else None,
    }
    return render(request, "places.html", context)


@require_GET
def workspace_settings(request: HttpRequest, **address: str) -> HttpResponse:
    members, _ = resources.MEMBERS.open(request, address)
    workspace = members.parent
    use = ledger.use_by_workspace(workspace.services.all())[workspace.pk]
    manages = workspace.grants(user_of(request), Role.ADMIN)
    context = {
        "section": "workspace-settings",
        "workspace": workspace,
        "quota": [QuotaLine(kind, use[kind], workspace.limits.get(kind)) for kind in TITLES],
        "table": table_of(request, resources.MEMBERS, members, address, editable=manages),
    }
    return render(request, "administration/workspace.html", context)


@require_GET
def administration(request: HttpRequest) -> HttpResponse:
    def tiles(*shown: Resource, region: Region | None = None) -> list[tuple[Resource, str]]:
        args = [region.name] if region else []
        return [(each.within(region), reverse(each.page, args=args)) for each in shown]

    require_administrator(request)
    groups = {
        "People": tiles(resources.WORKSPACES, resources.USERS),
        "What the wizard offers": tiles(resources.CATALOGUE, resources.TEMPLATES),
        "Where services run": tiles(resources.REGIONS),
    }
    for region in Region.objects.all():
        groups[f"Region {region}"] = tiles(resources.RESOURCE_GROUPS, resources.VPCS, region=region)
    context = {"section": "administration", "groups": groups}
    return render(request, "administration/front.html", context)
