"""Keeps the records true when this machine's processes all stop, and when they come back."""

from django.utils import timezone

from deployments.history.collecting import collect
from deployments.models import Intent, Pod, Service, Status
from deployments.runtimes.registry import runtime_of

_LOCAL = {"workspace__region__runtime": "local"}


def read_last_counters() -> None:
    for service in Service.objects.filter(intent=Intent.RUN, **_LOCAL):
        collect(service)


def forget_pods() -> None:
    """For a database restored without their folders. The reconciler makes new ones."""
    Pod.objects.filter(service__in=Service.objects.filter(**_LOCAL)).delete()


def note_outage() -> None:
    """Call it while no process runs. The reconciler then starts what should run."""
    now = timezone.now()
    services = Service.objects.filter(**_LOCAL)
    services.filter(intent=Intent.RUN).exclude(status=Status.CREATING).update(
        status=Status.STARTING, reason="Keepwarm was stopped.", progress=None, check_at=now
    )
    for pod in Pod.objects.filter(service__in=services):
        runtime_of(pod.service.workspace.region).stop(pod)
        if not pod.is_over and pod.status != Status.STOPPING:
            pod.status, pod.reason = Status.STARTING, ""
            pod.save(update_fields=["status", "reason"])
