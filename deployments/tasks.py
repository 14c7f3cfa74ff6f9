"""Celery tasks. Each is short, takes an id at most, and can be repeated."""

from celery import shared_task
from celery.signals import worker_ready
from django.utils import timezone

from deployments import audit, power
from deployments.history import store
from deployments.models import Service
from deployments.reconciler.lease import reconcile_under_lease


@shared_task(expires=10)
def reconcile(service_id: int) -> None:
    reconcile_under_lease(service_id)


@shared_task(expires=2)
def sweep() -> None:
    now = timezone.now()
    due = Service.objects.filter(check_at__lte=now, leased_until__lte=now)
    for service_id in due.values_list("pk", flat=True):
        reconcile.delay(service_id)


@shared_task(expires=600)
def tidy() -> None:
    store.tidy()
    audit.prune()


@worker_ready.connect
def _take_over(**_: object) -> None:
    power.release_leases()
    tidy.delay()  # a console that never runs for an hour is tidied too
