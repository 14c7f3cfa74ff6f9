"""Who is let in, as the former database last had it, put in force in the restored one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import DatabaseError, connections
from django.db.models import Max, Model, QuerySet
from django.db.utils import ConnectionHandler

from console import environment
from console.models import ApiToken
from deployments.models import AuditEntry, EndpointKey, HubToken, Membership, SecurityGroup

_FORMER = "former"
_ROLES = Membership.Role.values  # the least first
_NAME_OF_GROUP = "vpc__region__name", "vpc__name", "name"


class Unknown(Exception):
    """The former database cannot say what was revoked after the backup."""


def carry_over(former_url: str) -> str:
    """Call it in a transaction. Says what it did."""
    with _connected(former_url):
        _require_later()
        keys, tokens = _revoke_absent(EndpointKey), _revoke_absent(ApiToken)
        _restrict_users()
        _restrict_members()
        _keep_security_groups()
        _keep_hub_tokens()
    return f"What had been revoked stays revoked (endpoint keys: {keys}, API tokens: {tokens})."


def revoke_all() -> str:
    EndpointKey.objects.all().delete()
    ApiToken.objects.all().delete()
    User.objects.update(password=make_password(None))
    return "Every key, API token and password is revoked. Get in with `keepwarm reset-password`."


@contextmanager
def _connected(url: str) -> Iterator[None]:
    databases: Any = {"default": {}, _FORMER: environment.database(settings.HOME, url)}
    connections[_FORMER] = ConnectionHandler(databases)[_FORMER]
    with closing(connections[_FORMER]):
        yield


def _former(model: type[Model], *fields: str) -> list[Any]:
    """Only these columns are read, since the database may be a later release's."""
    try:
        return list(QuerySet(model, using=_FORMER).order_by().values_list(*fields))
    except DatabaseError as error:
        raise Unknown(f"The former database cannot be read: {str(error).strip()}.") from None


def _require_later() -> None:
    last = AuditEntry.objects.aggregate(at=Max("at"))["at"]
    if last and not any(at >= last for (at,) in _former(AuditEntry, "at")):
        raise Unknown("The former database is older than the backup.")


def _revoke_absent(model: type[EndpointKey | ApiToken]) -> int:
    standing = {digest for (digest,) in _former(model, "digest")}
    revoked = [each for each in model.objects.all() if each.digest not in standing]
    for credential in revoked:
        credential.delete()
    return len(revoked)


def _restrict_users() -> None:
    # With the date, since a deleted user's name may have gone to someone else.
    rows = _former(User, "username", "date_joined", "password", "is_active", "is_superuser")
    former = {(name, joined): rest for name, joined, *rest in rows}
    for user in User.objects.all():
        deleted = make_password(None), False, False
        user.password, is_active, is_superuser = former.get(
            (user.username, user.date_joined), deleted
        )
        user.is_active &= is_active
        user.is_superuser &= is_superuser
        user.save()


def _restrict_members() -> None:
    rows = _former(Membership, "workspace__name", "user__username", "role")
    former = {(workspace, user): role for workspace, user, role in rows}
    for member in Membership.objects.select_related("workspace", "user"):
        if role := former.get((member.workspace.name, member.user.username)):
            member.role = min(member.role, role, key=_ROLES.index)
            member.save()
        else:
            member.delete()


def _keep_security_groups() -> None:
    for *name, sources in _former(SecurityGroup, *_NAME_OF_GROUP, "sources"):
        named = dict(zip(_NAME_OF_GROUP, name, strict=True))
        SecurityGroup.objects.filter(**named).update(sources=sources)


def _keep_hub_tokens() -> None:
    rows = _former(HubToken, "workspace__name", "encrypted", "set_at", "set_by")
    HubToken.objects.exclude(workspace__name__in=[row[0] for row in rows]).delete()
    for workspace, encrypted, at, by in rows:
        stored = HubToken.objects.filter(workspace__name=workspace)
        stored.update(encrypted=encrypted, set_at=at, set_by=by)
