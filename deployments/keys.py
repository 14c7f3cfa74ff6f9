"""Endpoint keys. Each belongs to a tenant, and only its digest is stored."""

import re
import secrets

from deployments import snapshots
from deployments.errors import Refused
from deployments.models import EndpointKey, Service
from router.config import key_digest

DEFAULT_TENANT = "default"


def create_key(service: Service, tenant: str) -> tuple[EndpointKey, str]:
    """The stored key and its text, which works by the time this returns."""
    if not re.fullmatch(r"\w[\w.@-]{0,63}", tenant := tenant.strip()):
        raise Refused.field("tenant", "Use 1 to 64 letters, digits, dots, hyphens, _ and @.")
    text = f"kw-{secrets.token_urlsafe(32)}"
    key = service.keys.create(tenant=tenant, digest=key_digest(text), hint=text[:8])
    service.note(f"Key {key} created for tenant {tenant}.")
    snapshots.publish(service)
    return key, text


def revoke_key(key: EndpointKey) -> None:
    key.delete()
    key.service.note(f"Key {key} of tenant {key.tenant} revoked.")
    snapshots.publish(key.service)
