"""One pass at a time for each service, and the record of what it found."""

import logging
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from deployments.locks import lock
from deployments.models import Intent, Service, Status
from deployments.reconciler.running import keep_running
from deployments.reconciler.status import Verdict
from deployments.reconciler.teardown import tear_down
from deployments.runtimes.registry import runtime_of

logger = logging.getLogger(__name__)

_STEADY_INTERVAL = timedelta(seconds=2.5)


def reconcile_under_lock(service_id: int) -> None:
    """Does nothing while another pass over the service is under way, in any worker."""
    places = "workspace__region", "resource_group__region", "security_group__vpc"
    services = Service.objects.select_related(*places)
    with lock(service_id) as taken:
        if taken and (service := services.filter(pk=service_id).first()):
            _record(service, _pass(service))


def _pass(service: Service) -> Verdict:
    runtime = runtime_of(service.workspace.region)
    try:
        return (keep_running if service.intent == Intent.RUN else tear_down)(service, runtime)
    except Exception as error:  # the page shows it, and the next pass tries again
        logger.exception("Reconciling %s failed", service.name)
        if service.intent == Intent.GIVE_UP:
            return Verdict(Status.FAILED, service.reason)
        status = Status.DEGRADED if service.status == Status.RUNNING else Status(service.status)
        return Verdict(status, f"The console cannot manage this service now: {error}")


@transaction.atomic
def _record(service: Service, verdict: Verdict) -> None:
    steady = verdict.status in (Status.RUNNING, Status.DEGRADED, Status.FAILED, Status.WAITING)
    check_at = timezone.now() + (_STEADY_INTERVAL if steady else timedelta())
    recorded = Service.objects.filter(pk=service.pk, generation=service.generation).update(
        status=verdict.status,
        reason=verdict.reason,
        progress=verdict.progress,
        stuck=verdict.stuck or verdict.status == Status.FAILED,
        intent=Intent.GIVE_UP if verdict.gives_up else service.intent,
        check_at=None if verdict.is_final else check_at,
    )
    if recorded and verdict.status != service.status:
        warning = verdict.status in (Status.FAILED, Status.DEGRADED, Status.WAITING)
        service.note(f"{verdict.status}: {verdict.reason}", warning)
