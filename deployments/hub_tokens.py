"""A workspace's token for gated and private models. People can set it, and never read it."""

import re
from dataclasses import dataclass
from datetime import datetime

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.db import transaction

from deployments import audit
from deployments.errors import Refused
from deployments.models import HubToken, Workspace


@dataclass(frozen=True)
class Standing:
    is_set: bool = False
    is_unreadable: bool = False  # it was encrypted in another home, and counts as not set
    set_at: datetime | None = None
    set_by: str | None = None


def standing(workspace: Workspace) -> Standing:
    if not (stored := HubToken.objects.filter(workspace=workspace).first()):
        return Standing()
    is_readable = bool(_decrypted(stored))
    return Standing(is_readable, not is_readable, stored.set_at, stored.set_by)


def token_of(workspace: Workspace | int) -> str | None:
    """Given None, the hub client falls back to HF_TOKEN."""
    stored = HubToken.objects.filter(workspace=workspace).first()
    return _decrypted(stored) if stored else None


@transaction.atomic
def set_token(workspace: Workspace, text: str) -> None:
    # The HTTP client would quote, in its error, a token that no header can hold.
    if not re.fullmatch(r"[!-~]{8,1024}", text := text.strip("\ufeff \t\r\n")):
        raise Refused.field(
            "token", "Paste the token alone. It is one word, and the hub's begin with hf_."
        )
    values = {"encrypted": _cipher().encrypt(text.encode()).decode(), "set_by": audit.actor()}
    _, created = HubToken.objects.update_or_create(values, workspace=workspace)
    audit.record("hub_token.set" if created else "hub_token.replace", str(workspace), "", workspace)


@transaction.atomic
def remove_token(workspace: Workspace) -> None:
    removed, _ = HubToken.objects.filter(workspace=workspace).delete()
    if removed:
        audit.record("hub_token.remove", str(workspace), "", workspace)


def _decrypted(stored: HubToken) -> str | None:
    try:
        return _cipher().decrypt(stored.encrypted).decode()
    except InvalidToken:
        return None


def _cipher() -> Fernet:
    return settings.HOME.cipher("hub tokens")
