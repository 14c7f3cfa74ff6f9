"""The stand-in's /metrics, under vLLM's names."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from inference.counters import BETWEEN_TOKENS_BOUNDS
from inference.tally import Tally, TallyCollector


class Metrics:
    def __init__(self, config, info):
        self._registry = registry = CollectorRegistry()

        def metric(kind, name, *labels, **options):
            return kind(f"vllm:{name}", name, labels, registry=registry, **options)

        self._cached = metric(Counter, "prompt_tokens_cached_by_source", "source")
        self._by_source = metric(Counter, "prompt_tokens_by_source", "source")
        self.running = metric(Gauge, "num_requests_running")
        self.waiting = metric(Gauge, "num_requests_waiting")
        self.queued = metric(Histogram, "request_queue_time_seconds")
        self.between_tokens = metric(
            Histogram, "inter_token_latency_seconds", buckets=BETWEEN_TOKENS_BOUNDS
        )
        self.tally = Tally()
        if config.context_cache:
            registry.register(TallyCollector(self.tally, info))

    def count_prompt(self, computed, **hits):
        self._by_source.labels("local_compute").inc(computed)
        for source, tokens in hits.items():
            self._cached.labels(source).inc(tokens)

    def text(self):
        return generate_latest(self._registry)
