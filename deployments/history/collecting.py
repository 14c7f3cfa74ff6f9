"""Adds what pods and routers have counted since they were last read. Anyone may, at any time."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from deployments.history import samples, store
from deployments.history.counts import Counts
from deployments.history.samples import Sample
from deployments.models import Event, Pod, Reading, Role, Service, Status
from deployments.results.replicas import Reports
from deployments.runtimes.registry import url_of
from deployments.side_by_side import side_by_side
from inference.client import PodClient, PodUnreachable
from router.client import RouterClient, RouterUnreachable
from router.results.config import Report

_TUNING = "Self-tuning on"
_Source = tuple[int, str]  # a pod's id, and which of its reports


@dataclass(frozen=True)
class _Answer:
    pod: Pod
    report: str
    sample: Sample
    results: Report | None = None

    @property
    def source(self) -> _Source:
        return self.pod.pk, self.report


def collect(service: Service, pods: Sequence[Pod] | None = None) -> Reports:
    """Returns each router's report of the result cache, for what is not stored of it.

    `pods` are all of the service's, if the caller has them.
    """
    pods = list(service.pods.all()) if pods is None else pods
    answers = _collect(service, [pod for pod in pods if _should_answer(pod)])
    if not service.spec.result_cache.enabled:
        return {}
    given = {answer.pod.pk: answer.results for answer in answers if answer.results}
    routers = (pod for pod in pods if pod.role == Role.ROUTER and pod.status != Status.STOPPED)
    return {pod.name: given.get(pod.pk) for pod in routers}


def collect_from(pod: Pod) -> None:
    """For the last reading of an inference pod or a router that is about to stop."""
    _collect(pod.service, [pod])


def tuning_events(service: Service) -> QuerySet[Event]:
    return service.events.filter(message__startswith=_TUNING)


def _should_answer(pod: Pod) -> bool:
    if pod.role == Role.ROUTER:
        return pod.has_served and not pod.silent_since and pod.status != Status.STOPPED
    draining = pod.status == Status.STOPPING and pod.retiring_since and not pod.silent_since
    return pod.role == Role.INFERENCE and (pod.status == Status.RUNNING or bool(draining))


def _collect(service: Service, pods: Sequence[Pod]) -> list[_Answer]:
    of_router = ("traffic", "results") if service.spec.result_cache.enabled else ("traffic",)
    calls = [(p, r) for p in pods for r in (of_router if p.role == Role.ROUTER else ("engine",))]
    earlier, secret = _readings(pods), service.secret
    urls = {pod: url_of(pod) for pod in pods}
    asked = side_by_side(lambda call: _ask(call[0], call[1], urls[call[0]], secret), calls)
    answers = list(filter(None, asked))
    if news := [each for each in answers if _is_news(earlier.get(each.source), each.sample)]:
        _record(service, news, earlier)
    return answers


def _ask(pod: Pod, report: str, url: str, secret: str) -> _Answer | None:
    try:
        if report == "engine":
            return _Answer(pod, report, samples.of_engine(PodClient(url, secret).counters()))
        router = RouterClient(url, secret)
        if report == "traffic":
            return _Answer(pod, report, samples.of_traffic(router.traffic()))
        results = router.report()
        return _Answer(pod, report, samples.of_results(results), results)
    except PodUnreachable, RouterUnreachable:
        return None  # its counts keep, and the next reading has them


def _readings(pods: Sequence[Pod]) -> dict[_Source, Reading]:
    return {(row.pod_id, row.report): row for row in Reading.objects.filter(pod__in=pods)}


def _is_news(reading: Reading | None, sample: Sample) -> bool:
    return (
        reading is None
        or reading.incarnation != sample.incarnation
        or any(getattr(reading, name) != level for name, level in vars(sample.levels).items())
        or max(sample.adjustments, default=0) > reading.noted
        or bool(_risen(reading, sample))
    )


def _risen(reading: Reading, sample: Sample) -> dict[str, Counts]:
    risen = {}
    for tenant, counts in sample.counts.items():
        before = Counts.load(reading.counts.get(tenant, []))
        if counts != before and (amount := counts - before):
            risen[tenant] = amount
    return risen


@transaction.atomic
def _record(service: Service, news: list[_Answer], earlier: dict[_Source, Reading]) -> None:
    """`earlier` is what was stored before the processes were asked."""
    pods = list(Pod.objects.select_for_update().filter(pk__in=[each.pod.pk for each in news]))
    store.lock()
    stored, amounts = _readings(pods), []
    for answer in (each for each in news if each.pod in pods):
        pod, sample = answer.pod, answer.sample
        reading = stored.get(answer.source) or Reading(pod=pod, report=answer.report)
        if reading.incarnation != sample.incarnation:
            if reading.incarnation != getattr(earlier.get(answer.source), "incarnation", ""):
                continue  # someone else has seen a restart meanwhile, and this may be from before
            reading.incarnation, reading.counts, reading.noted = sample.incarnation, {}, 0
        risen = _advance(reading, sample)
        for number, message in sample.adjustments.items():
            if number > reading.noted:
                service.note(f"{_TUNING} {pod.name}: {message}")
                reading.noted = number
        reading.save()
        is_engine = pod.role == Role.INFERENCE
        # During an update, an old pod still serves the old model.
        model, name = (pod.model, pod.name) if is_engine else (service.spec.model, None)
        amounts += list(store.shares(service, model, name, risen))
    store.add(amounts)


def _advance(reading: Reading, sample: Sample) -> dict[str, Counts]:
    risen = _risen(reading, sample)
    for tenant in risen:
        # Someone else may have stored a later reading meanwhile.
        before = Counts.load(reading.counts.get(tenant, []))
        reading.counts[tenant] = before.highest(sample.counts[tenant]).stored()
    vars(reading).update(vars(sample.levels))
    return risen
