"""A pass over a service that should not run."""

from collections.abc import Sequence

from deployments import snapshots
from deployments.history.collecting import collect
from deployments.models import Intent, Role, Service, Status
from deployments.reconciler.status import Verdict
from deployments.runtimes.interface import RegionTrouble, Runtime


def tear_down(service: Service, runtime: Runtime) -> Verdict:
    try:
        return _tear_down(service, runtime)
    except RegionTrouble as trouble:
        snapshots.push_unwritten(service)
        has_failed = service.intent == Intent.GIVE_UP
        return Verdict(Status(service.status), service.reason if has_failed else str(trouble))


def _tear_down(service: Service, runtime: Runtime) -> Verdict:
    unfinished = Verdict(Status(service.status), service.reason)
    halted = runtime.halt(service)
    # Routers first: they finish the running requests, for which they need the pods.
    others = [role for role in Role if role != Role.ROUTER]
    for roles in ([Role.ROUTER], others):
        collect(service)
        if not _stop(service, runtime, roles):
            return unfinished
    if not halted:
        return unfinished
    if service.intent == Intent.DELETE:
        runtime.remove(service)
        Service.objects.filter(pk=service.pk).delete()
    if service.intent == Intent.STOP:
        return Verdict(
            Status.STOPPED, "Its memory is free. Start it to serve again.", is_final=True
        )
    return Verdict(unfinished.status, unfinished.reason, is_final=True)


def _stop(service: Service, runtime: Runtime, roles: Sequence[Role]) -> bool:
    all_stopped = True
    for pod in service.pods.filter(role__in=roles):
        stopped = runtime.stop(pod)
        all_stopped &= stopped
        if not pod.is_over:
            pod.status, pod.reason = Status.STOPPED if stopped else Status.STOPPING, ""
            pod.save(update_fields=["status", "reason"])
    return all_stopped
