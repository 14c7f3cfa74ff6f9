"""Writes the audit log. Every function that changes something calls `record` with the change."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from deployments.models.audit import AuditEntry
from deployments.models.places import Workspace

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
        actor=actor(), workspace=workspace, action=action, subject=subject, detail=detail
    )
