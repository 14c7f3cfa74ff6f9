"""The audit log. Every function that changes something calls `record` with the change."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.text import Truncator

from deployments.models.audit import AuditEntry
from deployments.models.places import Workspace

KEPT_FOR = timedelta(days=400)
MOST_ENTRIES = 100_000
# Bounded by themselves, or a stranger could push every change out of the log.
FAILED_SIGN_IN, MOST_FAILED_SIGN_INS = "sign_in.fail", 10_000

_LONGEST_TEXT = 4000
_FEW_HITS = 500

# A function, because the API learns who calls only once its view has begun.
_actor: ContextVar[Callable[[], str]] = ContextVar("actor", default=lambda: "command line")


@contextmanager
def acting(name: Callable[[], str]) -> Iterator[None]:
    token = _actor.set(name)
    try:
        yield
    finally:
        _actor.reset(token)


def actor() -> str:
    return _actor.get()()


def record(action: str, subject: str, detail: str = "", workspace: Workspace | None = None) -> None:
    """`action` is a kind and a verb, as in "service.update". Nothing secret belongs in here."""
    AuditEntry.objects.create(
        actor=actor(),
        workspace=workspace,
        workspace_name=workspace.name if workspace else "",
        action=action,
        subject=Truncator(subject).chars(_LONGEST_TEXT),
        detail=Truncator(detail).chars(_LONGEST_TEXT),
    )


def entries(
    within: Workspace | None,
    *,
    workspace: str = "",
    actor: str = "",
    action: str = "",
    search: str = "",
    since: datetime | None = None,
    before: datetime | None = None,
) -> QuerySet[AuditEntry]:
    """The latest first. `action` is a whole one, or only its kind."""
    conditions = (
        # Not by name: a new workspace does not inherit the log of a deleted one.
        (within, Q(workspace=within)),
        (workspace, Q(workspace_name=workspace.lower())),
        (actor, Q(actor__iexact=actor)),
        (action, Q(action=action) | Q(action__startswith=f"{action}.")),
        (search, Q(subject__icontains=search) | Q(detail__icontains=search)),
        (since, Q(at__gte=since)),
        (before, Q(at__lt=before)),
    )
    found = AuditEntry.objects.filter(*(condition for given, condition in conditions if given))
    if not search:
        return found
    # No index helps a search. To count a few hits and then list them would read the log twice.
    hits = list(found.values_list("pk", flat=True)[: _FEW_HITS + 1])
    return found if len(hits) > _FEW_HITS else AuditEntry.objects.filter(pk__in=hits)


def actions(within: Workspace | None) -> list[str]:
    """Those that are in the log."""
    return list(entries(within).order_by("action").values_list("action", flat=True).distinct())


def prune() -> None:
    stored = AuditEntry.objects
    stored.filter(at__lt=timezone.now() - KEPT_FOR).delete()
    for kind, most in (
        (stored.filter(action=FAILED_SIGN_IN), MOST_FAILED_SIGN_INS),
        (stored.exclude(action=FAILED_SIGN_IN), MOST_ENTRIES),
    ):
        if first_surplus := kind.values_list("pk", flat=True)[most : most + 1]:
            kind.filter(pk__lte=first_surplus[0]).delete()
