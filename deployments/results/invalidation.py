"""Invalidation by hand. Pages and the REST API both call this."""

from dataclasses import dataclass

from django.db import transaction

from deployments import snapshots
from deployments.errors import Conflict
from deployments.models import Intent, Service
from deployments.results import generations
from deployments.results.selection import Selection

KEPT_EVENTS = 50
_EVENT = "Invalidated"


@dataclass(frozen=True)
class Receipt:
    generation: int
    acknowledged: list[str]
    unacknowledged: list[str]
    message: str


def invalidate(service: Service, document: object) -> Receipt:
    """Returns once each router replica has put it in force, or has failed to answer."""
    selection = Selection.of(document)
    with transaction.atomic():
        stored = Service.objects.locked().filter(pk=service.pk).first()
        if not stored or stored.intent == Intent.DELETE:
            raise Conflict(f"{service.name} is being deleted.")
        generation = generations.advance(stored, selection)
        version = snapshots.store(stored).version
    states = snapshots.publish(stored)
    told = [name for name, state in states.items() if state and state.snapshot_version >= version]
    untold = [name for name in states if name not in told]
    message = f"{_EVENT} {selection} in the result cache."
    if untold:
        message += f" Not yet acknowledged by {', '.join(untold)}, which will be told when back."
    stored.note(message, warning=bool(untold))
    # Or a script that invalidates key by key would push every other event out.
    noted = stored.events.filter(message__startswith=_EVENT)
    noted.filter(pk__in=noted.values("pk")[KEPT_EVENTS:]).delete()
    return Receipt(generation, told, untold, message)
