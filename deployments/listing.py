"""Finds services and events, for pages and API alike."""

from django.db.models import Count, Q, QuerySet

from deployments.models import Event, Service, Status, Workspace

_MOST_WORDS = 8


def services_of(workspace: Workspace, search: str = "", status: str = "") -> QuerySet[Service]:
    """Those with every word of `search` in their name or their model's."""
    services = workspace.services.all()
    for word in search.split()[:_MOST_WORDS]:
        services = services.filter(
            Q(name__icontains=word) | Q(spec_document__model__icontains=word)
        )
    return services.filter(status=status) if status else services


def count_by_status(workspace: Workspace) -> dict[str, int]:
    counts = dict(workspace.services.order_by().values_list("status").annotate(Count("pk")))
    return {status: counts[status] for status in Status.values if status in counts}


def events_of(service: Service, search: str = "", warnings: bool = False) -> QuerySet[Event]:
    events = service.events.filter(message__icontains=search.strip())
    return events.filter(warning=True) if warnings else events
