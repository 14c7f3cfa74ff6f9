"""Adds what the router replicas have counted to the database."""

from dataclasses import asdict
from datetime import timedelta
from itertools import zip_longest

import msgspec
from django.db import transaction
from django.db.models import F, QuerySet

from deployments.minutes import this_minute
from deployments.models import Event, Pod, ResultReading, ResultUsage, Role, Service
from deployments.results import figures, replicas
from router.client import RouterClient
from router.results.config import Counts, Histogram, Report, Tier

_TUNING = "Self-tuning on"
_KEPT_BY_MINUTE = timedelta(hours=1)


class _Reading(msgspec.Struct, frozen=True):
    """The part of a report that is stored: no prompt, and nothing that changes while idle."""

    incarnation: str = ""
    tenants: dict[str, Counts] = {}
    lookups: dict[Tier, Histogram] = {}
    adjustments: int = 0

    @property
    def progress(self) -> int:
        """Rises with anything that is counted."""
        counted = sum(sum(msgspec.structs.astuple(counts)) for counts in self.tenants.values())
        return (
            counted + sum(sum(times.counts) for times in self.lookups.values()) + self.adjustments
        )


def collect(service: Service) -> replicas.Reports:
    """Returns each replica's report, for what is not stored."""
    earlier = {pod: _stored(pod) for pod in service.pods.filter(role=Role.ROUTER)}
    reports = replicas.reports(service)
    for pod, reading in earlier.items():
        _record(pod, reading, reports.get(pod.name))
    return reports


def collect_from(router: Pod) -> None:
    if router.service.spec.result_cache.enabled:
        earlier = _stored(router)
        _record(router, earlier, replicas.ask([router], RouterClient.report)[router.name])


def tuning_events(service: Service) -> QuerySet[Event]:
    return service.events.filter(message__startswith=_TUNING)


def _stored(router: Pod) -> _Reading:
    row = ResultReading.objects.filter(pod=router).first()
    return msgspec.convert(row.counters, _Reading) if row else _Reading()


def _since(before: _Reading, now: _Reading) -> _Reading:
    return before if before.incarnation == now.incarnation else _Reading()


def _record(router: Pod, earlier: _Reading, report: Report | None) -> None:
    """`earlier` is what was stored before the report was asked for."""
    if not report:
        return
    last = max((adjustment.number for adjustment in report.adjustments), default=0)
    now = _Reading(report.incarnation, report.tenants, report.lookups, last)
    if now.progress <= _since(earlier, now).progress:
        return
    with transaction.atomic():
        service = Service.objects.select_for_update().filter(pods=router).first()
        stored = _stored(router)
        # Someone else may have stored a later reading meanwhile, even of a later incarnation.
        if not service or stored.incarnation not in (earlier.incarnation, now.incarnation):
            return
        if now.progress <= (before := _since(stored, now)).progress:
            return
        ResultReading.objects.update_or_create(
            pod=router, defaults={"counters": msgspec.to_builtins(now)}
        )
        for tenant, counts in now.tenants.items():
            _add_counts(service, tenant, before.tenants.get(tenant, Counts()), counts)
        for tier, times in now.lookups.items():
            _add_times(service, tier, before.lookups.get(tier, Histogram(counts=[])), times)
        for adjustment in report.adjustments:
            if adjustment.number > before.adjustments:
                service.note(f"{_TUNING} {router.name}: {adjustment.message}")


def _add_counts(service: Service, tenant: str, before: Counts, now: Counts) -> None:
    risen = {name: getattr(now, name) - getattr(before, name) for name in Counts.__struct_fields__}
    if added := {name: F(name) + amount for name, amount in risen.items() if amount > 0}:
        row, is_new = service.result_usage.get_or_create(
            minute=this_minute(), model=service.spec.model, tenant=tenant
        )
        ResultUsage.objects.filter(pk=row.pk).update(**added)
        if is_new:
            _roll_up(service.result_usage.filter(model=row.model, tenant=tenant))


def _roll_up(usage: QuerySet[ResultUsage]) -> None:
    """The minutes that no chart shows become one row, so that totals stay quick to add up."""
    old = usage.filter(minute__lt=this_minute() - _KEPT_BY_MINUTE).order_by("minute")
    if first := old.first():
        old.filter(pk=first.pk).update(**asdict(figures.total(old)))
        old.exclude(pk=first.pk).delete()


def _add_times(service: Service, tier: Tier, before: Histogram, now: Histogram) -> None:
    if sum(now.counts) > sum(before.counts):
        row, _ = service.lookup_times.get_or_create(tier=tier)
        buckets = zip_longest(row.counts, before.counts, now.counts, fillvalue=0)
        row.counts = [total + new - old for total, old, new in buckets]
        row.seconds += now.seconds - before.seconds
        row.save()
