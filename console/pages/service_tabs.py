"""The tabs that show how a service runs: overview, pods, logs and events."""

import shlex
import time
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.views.decorators.http import require_GET

from console.examples import endpoint_curl, endpoint_python
from console.pages.services import live_tab, render_service, service_page
from console.paging import page_of
from console.topology import parts_of
from deployments import listing
from deployments.models import Pod, Role, Service, Status
from deployments.models.services import KEPT_EVENTS
from deployments.runtimes.logs import LogQuery, LogRun
from deployments.runtimes.registry import runtime_of

_SEARCH_SECONDS = 5  # a search reads too much to repeat at every new line
_RUN_TITLES = {
    LogRun.CURRENT: "This run",
    LogRun.PREVIOUS: "Previous run",
    LogRun.FIRST: "First run",
}


def _pod_states(request: HttpRequest, service: Service) -> object:
    return list(service.pods.values_list("pk", "status", "reason", "run"))


@require_GET
@service_page
@live_tab(_pod_states)
def overview(request: HttpRequest, service: Service) -> HttpResponse:
    context = {
        "parts": parts_of(service),
        "curl": endpoint_curl(service),
        "python": endpoint_python(service),
    }
    return render_service(request, service, "overview", context)


@require_GET
@service_page
@live_tab(_pod_states)
def pods(request: HttpRequest, service: Service) -> HttpResponse:
    return render_service(request, service, "pods", {"parts": parts_of(service).values()})


def _log_state(request: HttpRequest, service: Service) -> object:
    pods = list(service.pods.all())
    pod, runtime = _chosen_pod(request, pods), runtime_of(service.workspace.region)
    states = [(each.pk, each.status, each.run) for each in pods]
    if (query := _log_query(request.GET)).search and query.run == LogRun.CURRENT:
        return states, time.time() // _SEARCH_SECONDS
    return states, pod and runtime.log_version(pod, query.run)


@require_GET
@service_page
@live_tab(_log_state)
def logs(request: HttpRequest, service: Service) -> HttpResponse:
    pods = list(service.pods.all())
    context: dict[str, Any] = {"pods": pods, "runs": _RUN_TITLES.items()}
    if pod := _chosen_pod(request, pods):
        runtime, pinned = runtime_of(service.workspace.region), request.GET.copy()
        asked = pinned.setdefault("pod", pod.name)  # or the page would jump to whichever pod ails
        if pod.status == Status.FAILED and pod.restarts:  # its latest run may not have begun
            pinned.setdefault("run", LogRun.PREVIOUS)
        query = _log_query(pinned)
        log = runtime.read_log(pod, query)
        context |= {
            "pod": pod,
            "query": query,
            "gone": asked if asked != pod.name else "",
            "log": log,
            "text": "\n".join(log.lines),
            "command": shlex.join(runtime.command_line(pod)),
            "poll_url": f"{request.path}?{pinned.urlencode()}",
        }
    return render_service(request, service, "logs", context)


def _last_event(request: HttpRequest, service: Service) -> object:
    return service.events.values_list("pk").first()


@require_GET
@service_page
@live_tab(_last_event)
def events(request: HttpRequest, service: Service) -> HttpResponse:
    search, warnings = request.GET.get("search", ""), "warnings" in request.GET
    found = listing.events_of(service, search, warnings)
    context = {
        "search": search,
        "warnings": warnings,
        "kept": KEPT_EVENTS,
        "page": page_of(request, found),
    }
    return render_service(request, service, "events", context)


def _chosen_pod(request: HttpRequest, pods: list[Pod]) -> Pod | None:
    def interest(pod: Pod) -> tuple[bool, ...]:
        ails = pod.status in (Status.FAILED, Status.DEGRADED, Status.WAITING)
        return pod.name == request.GET.get("pod"), ails, pod.role == Role.INFERENCE

    return max(pods, key=interest, default=None)


def _log_query(asked: QueryDict) -> LogQuery:
    run = asked.get("run", "")
    chosen = LogRun(run) if run in _RUN_TITLES else LogRun.CURRENT
    return LogQuery(chosen, asked.get("search", "").strip())
