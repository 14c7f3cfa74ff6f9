"""A service's figures in Prometheus's text format."""

from collections.abc import Iterator
from dataclasses import asdict

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from deployments import usage
from deployments.models import Service
from deployments.results import figures, monitoring, replicas

_RESULTS = "keepwarm_result_cache"


class ServiceCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        usage.collect(self._service)
        reports = monitoring.collect(self._service)
        own = {"workspace": self._service.workspace.name, "service": self._service.name}
        for family in (*self._context_cache(), *self._lookups(), *self._space(reports)):
            for sample in family.samples:
                sample.labels.update(own)
            yield family

    def _context_cache(self) -> Iterator[Metric]:
        tokens = CounterMetricFamily(
            "keepwarm_prompt_tokens", "Prompt tokens, by where they came from.", labels=["source"]
        )
        for source, amount in asdict(usage.total(self._service.usage.all())).items():
            tokens.add_metric([source], amount)
        yield tokens

    def _lookups(self) -> Iterator[Metric]:
        def counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
            return CounterMetricFamily(
                f"{_RESULTS}_{name}", meaning, labels=["model", "tenant", *labels]
            )

        hits = counter("hits", "Hits. Tier shared joined an identical call in flight.", "tier")
        misses = counter("misses", "Lookups that found nothing.")
        bypasses = counter("bypasses", "Requests that were not looked up.")
        saved = counter("saved_tokens", "Tokens that the model was spared.", "kind")
        rows = self._service.result_usage.all()
        for whose, lookups in figures.grouped(rows, "model", "tenant").items():
            for tier, amount in lookups.hits_by_source.items():
                hits.add_metric([*whose, tier], amount)
            misses.add_metric(whose, lookups.missed)
            bypasses.add_metric(whose, lookups.bypassed)
            saved.add_metric([*whose, "prompt"], lookups.prompt_tokens_saved)
            saved.add_metric([*whose, "answer"], lookups.answer_tokens_saved)

        seconds = HistogramMetricFamily(
            f"{_RESULTS}_lookup_seconds", "The time of a lookup in one tier.", labels=["tier"]
        )
        bounds = [str(bound or "+Inf") for bound in figures.BOUNDS]
        for tier, times in figures.lookup_times(self._service).items():
            buckets = list(zip(bounds, times.running_counts, strict=True))
            seconds.add_metric([tier], buckets, times.seconds)
        yield from (hits, misses, bypasses, saved, seconds)

    def _space(self, reports: replicas.Reports) -> Iterator[Metric]:
        for name, meaning in (
            ("entries", "Entries held."),
            ("used_bytes", "Space in use."),
            ("limit_bytes", "Space that may be used."),
        ):
            gauge = GaugeMetricFamily(f"{_RESULTS}_{name}", meaning, labels=["tier", "node"])
            for space in replicas.spaces(reports):
                gauge.add_metric([space.tier, space.node], getattr(space, name))
            yield gauge
