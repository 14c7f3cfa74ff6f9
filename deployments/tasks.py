"""Celery tasks. Each is short, takes an id at most, and can be repeated."""

from celery import shared_task
from celery.signals import worker_ready
from django.db.models import QuerySet
from django.utils import timezone

from deployments import audit
from deployments.history import store
from deployments.models import Service
from deployments.reconciler.locked_pass import reconcile_under_lock


@shared_task(expires=10)
def reconcile(service_id: int) -> None:
    # Sweeps queue a service for as long as it is due, and one pass answers them all.
    if _due().filter(pk=service_id).exists():
        reconcile_under_lock(service_id)


@shared_task(expires=2)
def sweep() -> None:
    for service_id in _due().order_by("check_at").values_list("pk", flat=True):
        reconcile.delay(service_id)


@shared_task(expires=600)
def tidy() -> None:
    store.tidy()
    audit.prune()


@worker_ready.connect
def _tidy_at_start(**_: object) -> None:
    tidy.delay()  # a console that never runs for an hour is tidied too


def _due() -> QuerySet[Service]:
    return Service.objects.filter(check_at__lte=timezone.now())
