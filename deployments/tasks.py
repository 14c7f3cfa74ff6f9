"""Celery tasks. Each is short, takes an id at most, and can be repeated."""

from datetime import datetime

from celery.beat import Service as Beat
from celery.schedules import schedstate, schedule
from celery.signals import beat_embedded_init, worker_ready
from django.db import Error, connection
from django.db.models import QuerySet
from django.utils import timezone

from deployments import audit
from deployments.history import store
from deployments.models import Service
from deployments.reconciler.locked_pass import reconcile_under_lock
from deployments.task_queue import app

_LONGEST_PAUSE_SECONDS = 3  # between sweeps, by which the watchdog knows that tasks still arrive


@app.task(expires=10)
def reconcile(service_id: int) -> None:
    # Sweeps queue a service for as long as it is due, and one pass answers them all.
    if _due().filter(pk=service_id).exists():
        reconcile_under_lock(service_id)


@app.task(expires=2)
def sweep() -> None:
    due = list(_due().order_by("check_at").values_list("pk", flat=True))
    for service_id in due[1:]:
        reconcile.delay(service_id)
    if due:
        reconcile_under_lock(due[0])  # a message would cost half as much as the pass


@app.task(expires=600)
def tidy() -> None:
    store.tidy()
    audit.prune()


@worker_ready.connect
def _tidy_at_start(**_: object) -> None:
    tidy.delay()  # a console that never runs for an hour is tidied too


class SweepSchedule(schedule):
    """Every second while a service is due. Asking costs far less than a sweep that finds none."""

    def __init__(self) -> None:
        super().__init__(_LONGEST_PAUSE_SECONDS)

    def is_due(self, last_run_at: datetime) -> schedstate:
        try:
            return schedstate(super().is_due(last_run_at).is_due or _due().exists(), 1)
        except Error:
            connection.close()
            return schedstate(True, 1)


@beat_embedded_init.connect
def _spare_idle_sweeps(sender: Beat, **_: object) -> None:
    if connection.vendor == "sqlite":  # a server that hangs would hold up the schedule too
        sender.scheduler.schedule["sweep"].schedule = SweepSchedule()


def _due() -> QuerySet[Service]:
    return Service.objects.filter(check_at__lte=timezone.now())
