"""Fills the database: one service is really deployed and edited, and the rest are its copies."""

import copy
import json
import secrets
import uuid
from collections.abc import Iterator
from ipaddress import IPv4Network
from itertools import islice
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Model

from benchmarks.console.site import name_of
from deployments import actions, allocation, keys
from deployments.models import (
    EndpointKey,
    Event,
    Membership,
    Pod,
    Revision,
    Role,
    Service,
    Status,
    Workspace,
)
from deployments.models.audit import AuditEntry

NETWORK = IPv4Network("127.1.0.0/16")  # clear of the ranges that homes take
_EVENTS, _AUDIT_ENTRIES, _MODELS = 50, 100, 10  # the first two for each service
_LOGGED_SERVICES, _LOG_LINES = 50, 5000
_PARTS = (Role.INFERENCE, Role.INFERENCE, Role.ROUTER, Role.REDIS, Role.RESULTS)
_SHAPE = {
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 576,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "max_position_embeddings": 8192,
    "torch_dtype": "bfloat16",
}


def seed_fleet(workspace: Workspace, size: int) -> None:
    """All in one workspace, resource group and vSwitch, which is the worst case."""
    first = _first_service(workspace)
    with transaction.atomic():
        services = _copies(first, size - 1)
        _people(workspace, max(2, size // 20))
        entries = list(AuditEntry.objects.all())
        AuditEntry.objects.bulk_create(
            _copy(entries[n % len(entries)], subject=service.name, actor=f"user-{n % 50}")
            for n in range(_AUDIT_ENTRIES)
            for service in services
        )
    for pod in Pod.objects.filter(service__in=[first, *services[:_LOGGED_SERVICES]]):
        _write_log(pod)


def model_folder(number: int = 0) -> Path:
    """It is never loaded, so a description will do."""
    folder: Path = settings.KEEPWARM_MODEL_ROOTS[0] / f"model-{number}"
    if not folder.exists():
        folder.mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps(_SHAPE))
        (folder / "tokenizer_config.json").write_text('{"chat_template": "{{ messages }}"}')
        (folder / "tokenizer.json").write_text("{}")
        (folder / "model.safetensors").write_bytes(bytes(1024))
    return folder


def _first_service(workspace: Workspace) -> Service:
    spec = {"name": name_of(0), "model": str(model_folder()), "result_cache": {"enabled": True}}
    service = actions.deploy(workspace, spec)
    for patch in ({"replicas": 2}, {"context_cache": {"capacity": "1GiB"}}):
        service = actions.update(service, patch)
    for tenant in ("web", "mobile", "batch"):
        keys.create_key(service, tenant)
    for role in _PARTS:
        allocation.add_pod(service, role)
    for number in range(_EVENTS - service.events.count()):
        service.note(f"{service.name}-{number} is ready.")
    service.pods.update(status=Status.RUNNING, has_served=True, run=1, ready_run=1)
    Service.objects.update(status=Status.RUNNING, reason="Serving.")
    return Service.objects.get()


def _copies(first: Service, wanted: int) -> list[Service]:
    addresses: Iterator[str] = islice(map(str, NETWORK.hosts()), 256, None)
    services = Service.objects.bulk_create(
        _copy(
            first,
            name=name_of(number),
            uid=uuid.uuid4(),
            spec_document=first.spec_document
            | {"name": name_of(number), "model": str(model_folder(number % _MODELS))},
            address=next(addresses),
            redis_address=next(addresses),
            shard_addresses=[next(addresses)],
        )
        for number in range(1, wanted + 1)
    )
    Pod.objects.bulk_create(
        _copy(pod, service=s, name=pod.name.replace(first.name, s.name), address=next(addresses))
        for pod in first.pods.all()
        for s in services
    )
    Event.objects.bulk_create(_copy(e, service=s) for e in first.events.all() for s in services)
    Revision.objects.bulk_create(
        _copy(revision, service=s) for revision in first.revisions.all() for s in services
    )
    EndpointKey.objects.bulk_create(
        _copy(key, service=s, digest=secrets.token_hex(32))
        for key in first.keys.all()
        for s in services
    )
    return services


def _people(workspace: Workspace, wanted: int) -> None:
    """Each is a developer here, and has an empty workspace too."""
    for number in range(wanted):
        user = User.objects.create_user(f"user-{number}")
        own = Workspace.objects.create(name=f"team-{number}", region=workspace.region)
        for place in (workspace, own):
            place.memberships.create(user=user, role=Membership.Role.DEVELOPER)


def _write_log(pod: Pod) -> None:
    folder = settings.HOME.path / "services" / pod.service.uid.hex / pod.name
    folder.mkdir(parents=True, exist_ok=True)
    line = "INFO Prompt throughput: 812.4 tokens/s, running: 3 requests, waiting: 0, step {}\n"
    (folder / "output.log").write_text("".join(map(line.format, range(_LOG_LINES))))


def _copy[Row: Model](row: Row, **changes: Any) -> Row:
    twin = copy.copy(row)
    twin.pk, twin._state.adding = None, True
    for name, value in changes.items():
        setattr(twin, name, value)
    return twin
