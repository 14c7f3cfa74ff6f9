"""Reads the database that was in use before a restore."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import DatabaseError, connections
from django.db.models import Max, Model, QuerySet
from django.db.utils import ConnectionHandler

from console import environment
from deployments.models import AuditEntry, Intent, Region, Service
from deployments.runtimes.kubernetes.kinds import removal_command
from deployments.runtimes.kubernetes.names import UID_LABEL

_ALIAS = "former"


class Unknown(Exception):
    """The former database cannot say what was revoked after the backup."""


@contextmanager
def connected(url: str) -> Iterator[None]:
    databases: Any = {"default": {}, _ALIAS: environment.database(settings.HOME, url)}
    connections[_ALIAS] = ConnectionHandler(databases)[_ALIAS]
    with closing(connections[_ALIAS]):
        _require_successor()
        yield


def rows(model: type[Model], *fields: str) -> list[Any]:
    """Only these columns are read, since the database may be a later release's."""
    try:
        return list(QuerySet(model, using=_ALIAS).order_by().values_list(*fields))
    except DatabaseError as error:
        raise Unknown(f"The former database cannot be read: {str(error).strip()}.") from None


def advice_on_strays() -> list[str]:
    """No pass looks for a cluster's service that the backup lacks, or has as stopped."""
    looked_after = set(Service.objects.filter(intent=Intent.RUN).values_list("uid", flat=True))
    place = "vswitch__vpc__region__runtime", "vswitch__vpc__namespace"
    return [
        f"{name} still runs in its cluster. To end it: {removal_command(namespace, uid)}"
        for uid, name, intent, runtime, namespace in rows(Service, "uid", "name", "intent", *place)
        if runtime == Region.KUBERNETES and intent == Intent.RUN and uid not in looked_after
    ]


def warning_of_strays() -> list[str]:
    """For when there is no former database to name them by."""
    if not Region.objects.filter(runtime=Region.KUBERNETES).exists():
        return []
    return [
        "A cluster's service that was started after the backup still runs, with its keys. "
        f"Look for it with: kubectl get deployments -A -l {UID_LABEL} --show-labels"
    ]


def _require_successor() -> None:
    # A start after the database was lost makes an empty one, by which all would seem revoked.
    person = "username", "date_joined"
    if set(User.objects.values_list(*person)).isdisjoint(rows(User, *person)):
        raise Unknown("The former database has none of the backup's users.")
    last = AuditEntry.objects.aggregate(at=Max("at"))["at"]
    if last and not any(at >= last for (at,) in rows(AuditEntry, "at")):
        raise Unknown("The former database is older than the backup.")
