"""Carries what the tables of 0001 held into those of 0004.

Its figures and shapes are those of that time, and must not follow later changes of the code.
"""

import time
from collections.abc import Iterator
from typing import Any

from django.conf import settings

from deployments.units import GIB, MIB, parse_size

_SOURCES = ("device", "host", "peer", "computed")
# For how many seconds the marks of each step are kept.
_STEPS = {15: 900, 60: 3600, 600: 21_600, 1800: 86_400, 14_400: 604_800, 86_400: 2_592_000}
# Each start writes what it needs anew, and now keeps the secrets encrypted.
_CLEAR_SECRETS = ("snapshot.json", "*/pod.json", "*/replica.json", "*/redis.conf")
_DEFAULTS = {
    "template": "single-machine",
    "resource_group": "default",
    "replicas": 1,
    "engine.name": "vllm",
    "engine.dtype": "auto",
    "engine.args": [],
    "context_cache.enabled": True,
    "context_cache.eviction": "lru",
    "router.replicas": 1,
    "router.request_timeout": "10m",
    "router.max_retries": 2,
    "router.media_domains": [],
    "redis.memory": "256MiB",
    "result_cache.enabled": False,
    "result_cache.match": "exact",
    "result_cache.ttl": "1h",
    "network.vpc": "default",
    "network.vswitch": "default",
    "network.security_group": "default",
    "network.public": False,
}
# These were looked up in the catalogue at each start, and are now stored with the service.
_PARSERS = {
    **{
        f"Qwen/Qwen3-{size}": ("hermes", "qwen3")
        for size in ("0.6B", "1.7B", "4B", "8B", "14B", "32B", "30B-A3B")
    },
    "Qwen/Qwen2.5-7B-Instruct": ("hermes", None),
    **{
        f"meta-llama/Llama-{size}-Instruct": ("llama3_json", None)
        for size in ("3.2-1B", "3.2-3B", "3.1-8B", "3.3-70B")
    },
}


def carry_over(apps: Any, schema_editor: Any) -> None:
    for service in apps.get_model("deployments", "Service").objects.all():
        _pin_parsers(service.model_document)
        _promise(service)
        _record_first_revision(apps, service)
        service.save()
        # Their folders name a Python that is now too old, so they are replaced and not resumed.
        service.pods.update(has_served=False)
        folder = settings.HOME.path / "services" / service.uid.hex
        for file in [file for pattern in _CLEAR_SECRETS for file in folder.glob(pattern)]:
            file.unlink()
    _turn_usage_into_history(apps)
    # PostgreSQL alters no table while checks of its rows are pending.
    schema_editor.connection.check_constraints()


def _pin_parsers(model: dict[str, Any]) -> None:
    parsers = _PARSERS.get(model["id"], (None, None))
    model["tool_call_parser"], model["reasoning_parser"] = parsers


def _promise(service: Any) -> None:
    spec, pod = service.spec_document, service.sizing_document
    pods = service.promised_pods = spec["replicas"]
    on_device = pod["weights"] + pod["device_cache"] + pod["device_runtime"]
    each = pod["context_cache"] + (on_device if pod["device"] == "cpu" else 6 * GIB * pod["gpus"])
    redis = parse_size(spec["redis"]["memory"]) if spec["context_cache"]["enabled"] else 0
    service.promised_memory = pods * each + 256 * MIB * spec["router"]["replicas"] + redis
    service.promised_shared_memory = pods * pod["context_cache"]
    service.promised_cores, service.promised_gpus = pods * pod["cores"], pods * pod["gpus"]


def _record_first_revision(apps: Any, service: Any) -> None:
    service.revision = 1
    apps.get_model("deployments", "Revision").objects.create(
        service=service,
        number=1,
        author="Keepwarm",
        summary="As it was when Keepwarm was upgraded",
        changes=[
            {"path": path, "before": None, "after": value}
            for path, value in _fields(service.spec_document)
            if value != _DEFAULTS.get(path)
        ],
        spec_document=service.spec_document,
        model_document=service.model_document,
    )


def _fields(spec: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in spec.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{inner}", each) for inner, each in value.items())
        else:
            yield name, value


def _turn_usage_into_history(apps: Any) -> None:
    series_table, marks, usage, services = (
        apps.get_model("deployments", name).objects
        for name in ("Series", "Mark", "Usage", "Service")
    )
    owners, now = services.in_bulk(), time.time()
    found: dict[str, Any] = {}
    for row in usage.order_by("minute").iterator():
        at, tokens = int(row.minute.timestamp()), [getattr(row, source) for source in _SOURCES]
        for workspace, service, kind, name in _subjects(owners[row.service_id], row.pod):
            key = f"{workspace or ''}/{service or ''}/{kind}/{name[:500]}"
            if key not in found:
                whose = {"workspace_id": workspace, "service_id": service}
                found[key] = series_table.create(key=key, kind=kind, name=name, **whose)
            series = found[key]
            step = max((each for each in _STEPS if series.at // each < at // each), default=0)
            if step and at >= now - _STEPS[step] - step:
                old = {"weight": series.weight, "counts": series.counts}
                marks.create(series=series, at=at, step=step, **old)
            totals = [sum(pair) for pair in zip(tokens, *series.counts, strict=True)]
            series.at, series.weight, series.counts = at, sum(totals), [totals]
    series_table.bulk_update(found.values(), ["at", "weight", "counts"], batch_size=100)


def _subjects(service: Any, pod: str) -> Iterator[tuple[int | None, int | None, str, str]]:
    yield service.workspace_id, service.pk, "pod", pod
    places = (service.workspace_id, service.pk), (service.workspace_id, None), (None, None)
    for workspace_id, service_id in places:
        yield workspace_id, service_id, "whole", ""
        yield workspace_id, service_id, "model", service.spec_document["model"]
