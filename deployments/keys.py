"""Endpoint keys. Each belongs to a tenant, and only its digest is stored."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from django.db import transaction

from deployments import audit, expiry, snapshots
from deployments.errors import Conflict, Refused, SetupError
from deployments.models import EndpointKey, Intent, Service
from deployments.runtimes.interface import RegionTrouble
from router.config import key_digest

DEFAULT_TENANT = "default"
MOST_REQUESTS_PER_MINUTE = 10_000_000


def create_key(
    service: Service,
    tenant: str,
    expires_at: datetime | None = None,
    requests_per_minute: int | None = None,
) -> tuple[EndpointKey, str]:
    """The stored key and its text, which works by the time this returns."""
    errors = expiry.faults(expires_at)
    if not re.fullmatch(r"\w[\w.@-]{0,63}", tenant := tenant.strip()):
        errors["tenant"] = ["Use 1 to 64 letters, digits, dots, hyphens, _ and @."]
    if requests_per_minute is not None and not 0 < requests_per_minute <= MOST_REQUESTS_PER_MINUTE:
        errors["requests_per_minute"] = [
            f"Give a whole number from 1 to {MOST_REQUESTS_PER_MINUTE:,}, or none for no limit."
        ]
    if errors:
        raise Refused(errors)
    if service.intent == Intent.DELETE:
        raise Conflict(f"{service.name} is being deleted.")
    text = f"kw-{secrets.token_urlsafe(32)}"
    with _told_to_routers(service):
        key = service.keys.create(
            tenant=tenant,
            digest=key_digest(text),
            hint=text[:8],
            expires_at=expires_at,
            requests_per_minute=requests_per_minute,
        )
        service.note(f"Key {key} created for tenant {tenant}.")
        _record("key.create", key)
    return key, text


def revoke_key(key: EndpointKey) -> None:
    try:
        with _told_to_routers(key.service):
            _remove(key)
    except RegionTrouble as trouble:  # a leaked key cannot wait for a cluster's API
        _remove(key)
        if untold := snapshots.push_unwritten(key.service):
            problem = (
                f"Key {key} is revoked, but {', '.join(untold)} may accept it until the console "
                f"gets through, which it keeps trying. {trouble}"
            )
            key.service.note(problem, warning=True)
            raise SetupError(problem) from trouble


@transaction.atomic
def _remove(key: EndpointKey) -> None:
    removed, _ = EndpointKey.objects.filter(pk=key.pk).delete()
    if removed:
        key.service.note(f"Key {key} of tenant {key.tenant} revoked.")
        _record("key.revoke", key)


@contextmanager
def _told_to_routers(service: Service) -> Iterator[None]:
    """Undone if the routers' file cannot be written, so that no key looks revoked and works."""
    try:
        with transaction.atomic():
            if not Service.objects.locked().filter(pk=service.pk).exists():
                raise Conflict(f"{service.name} has been deleted.")
            yield
            snapshots.store(service)
    except OSError as error:
        raise SetupError(
            f"Nothing was changed, since the routers cannot be told: {error.strerror}."
        ) from error
    with suppress(Service.DoesNotExist):  # it was being deleted, and is gone
        snapshots.publish(service)


def _record(action: str, key: EndpointKey) -> None:
    limit = f" At most {key.requests_per_minute:,} a minute." if key.requests_per_minute else ""
    detail = f"Key {key} of tenant {key.tenant}. {expiry.describe(key.expires_at)}{limit}"
    audit.record(action, key.service.name, detail, key.service.workspace)
