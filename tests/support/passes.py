"""Services that are reconciled in the test's own process, only while the test waits."""

import contextlib

from deployments.models import Service
from deployments.reconciler import upkeep
from deployments.reconciler.locked_pass import reconcile_under_lock
from tests.support.waiting import wait_for

SECONDS = 180


def reconciled(service):
    """After one pass that checks everything. None once it is deleted."""
    upkeep._in_order.clear()
    reconcile_under_lock(service.pk)
    return Service.objects.filter(pk=service.pk).first()


def reconcile_until(service, condition):
    seen = [service]

    def holds():
        seen[0] = reconciled(service)
        return condition(seen[0])

    with contextlib.suppress(TimeoutError):
        wait_for(holds, SECONDS, 0.5)
        return seen[0]
    last = seen[0]
    pods = list(last.pods.values_list("name", "status", "reason"))
    raise AssertionError((last.status, last.reason, pods, list(map(str, last.events.all()))))


def reconcile_to(service, status, saying=""):
    return reconcile_until(service, lambda seen: seen.status == status and saying in seen.reason)
