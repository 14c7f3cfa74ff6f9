"""Who is let in, as the former database last had it, put in force in the restored one."""

from collections.abc import Iterator

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User

from console.models import ApiToken
from console.restore import former
from deployments.models import EndpointKey, HubToken, Membership, SecurityGroup, Service

_ROLES = Membership.Role.values  # the least first
_NAME_OF_GROUP = "vpc__region__name", "vpc__name", "name"


def carry_over() -> str:
    """Call it in a transaction, with the former database connected. Says what it did."""
    keys, tokens = _revoke_absent(EndpointKey), _revoke_absent(ApiToken)
    _restrict_users()
    _restrict_members()
    _keep_security_groups()
    _keep_hub_tokens()
    done = f"What had been revoked stays revoked (endpoint keys: {keys}, API tokens: {tokens})."
    return "\n".join([done, *_changes_of_callers()])


def revoke_all() -> str:
    EndpointKey.objects.all().delete()
    ApiToken.objects.all().delete()
    User.objects.update(password=make_password(None))
    return "Every key, API token and password is revoked. Get in with `keepwarm reset-password`."


def _revoke_absent(model: type[EndpointKey | ApiToken]) -> int:
    standing = {digest for (digest,) in former.rows(model, "digest")}
    revoked = [each for each in model.objects.all() if each.digest not in standing]
    for credential in revoked:
        credential.delete()
    return len(revoked)


def _restrict_users() -> None:
    # With the date, since a deleted user's name may have gone to someone else.
    rows = former.rows(User, "username", "date_joined", "password", "is_active", "is_superuser")
    last = {(name, joined): rest for name, joined, *rest in rows}
    for user in User.objects.all():
        deleted = make_password(None), False, False
        user.password, is_active, is_superuser = last.get(
            (user.username, user.date_joined), deleted
        )
        user.is_active &= is_active
        user.is_superuser &= is_superuser
        user.save()


def _restrict_members() -> None:
    rows = former.rows(Membership, "workspace__name", "user__username", "role")
    last = {(workspace, user): role for workspace, user, role in rows}
    for member in Membership.objects.select_related("workspace", "user"):
        if role := last.get((member.workspace.name, member.user.username)):
            member.role = min(member.role, role, key=_ROLES.index)
            member.save()
        else:
            member.delete()


def _keep_security_groups() -> None:
    SecurityGroup.objects.update(sources=[])  # which is all that is left of a deleted one
    for *name, sources in former.rows(SecurityGroup, *_NAME_OF_GROUP, "sources"):
        named = dict(zip(_NAME_OF_GROUP, name, strict=True))
        SecurityGroup.objects.filter(**named).update(sources=sources)


def _changes_of_callers() -> Iterator[str]:
    last = dict(former.rows(Service, "uid", "security_group__sources"))
    for service in Service.objects.select_related("security_group"):
        group = service.security_group
        if not group.sources or group.sources != last.get(service.uid, group.sources):
            admitted = ", ".join(group.sources) or "no one"
            yield f"{service.name} is back in security group {group.name}, which admits {admitted}."


def _keep_hub_tokens() -> None:
    rows = former.rows(HubToken, "workspace__name", "encrypted", "set_at", "set_by")
    HubToken.objects.exclude(workspace__name__in=[row[0] for row in rows]).delete()
    for workspace, encrypted, at, by in rows:
        stored = HubToken.objects.filter(workspace__name=workspace)
        stored.update(encrypted=encrypted, set_at=at, set_by=by)
