"""Services' lifetime figures in Prometheus's text format.

The lines are written here: for a thousand services, prometheus_client alone would take a second.
"""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from msgspec.structs import asdict

from deployments.history.counts import Counts, Times
from deployments.history.lifetime import Lifetime
from deployments.history.store import Kind
from deployments.results import replicas

_FAMILIES = {
    "prompt_tokens_total": ("counter", "Prompt tokens, by where they came from."),
    "computed_tokens_total": ("counter", "Computed tokens by cause, as the routers estimate."),
    "saved_seconds_total": ("counter", "Prefill that caches spared, as the routers estimate."),
    "waited_seconds_total": ("counter", "The time that requests waited, together."),
    "first_token_seconds": ("histogram", "From a request's arrival to its first token."),
    "between_tokens_seconds": ("histogram", "From one token to the next."),
    "requests_total": ("counter", "Requests with a valid key."),
    "request_errors_total": ("counter", "Requests that got a 5xx, or whose stream broke."),
    "requests_refused_total": ("counter", "Requests that got a 429."),
    "tenant_prompt_tokens_total": ("counter", "Prompt tokens, as the routers estimate."),
    "tenant_cached_tokens_total": ("counter", "Cached prompt tokens, as the routers estimate."),
    "pod_prompt_tokens_total": ("counter", "A pod's prompt tokens, by where they came from."),
    "evicted_tokens_total": ("counter", "Tokens that a tier dropped to make room."),
    "peer_bytes_total": ("counter", "Blocks moved between pods."),
    "failed_pulls_total": ("counter", "Pulls from a peer that broke."),
    "requests_running": ("gauge", "Requests that a pod is answering."),
    "requests_waiting": ("gauge", "Requests that wait in a pod or a router."),
    "cache_tokens": ("gauge", "Tokens that a tier holds."),
    "cache_capacity_tokens": ("gauge", "Tokens that a tier can hold."),
    "result_cache_hits_total": ("counter", "Hits. Tier shared joined an identical call in flight."),
    "result_cache_misses_total": ("counter", "Lookups that found nothing."),
    "result_cache_bypasses_total": ("counter", "Requests that were not looked up."),
    "result_cache_saved_tokens_total": ("counter", "Tokens that the model was spared."),
    "result_cache_lookup_seconds": ("histogram", "The time of a lookup in one tier."),
    "result_cache_entries": ("gauge", "Entries held."),
    "result_cache_used_bytes": ("gauge", "Space in use."),
    "result_cache_limit_bytes": ("gauge", "Space that may be used."),
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

_Sample = tuple[str, str, float | Times]  # a family, its labels, and its value


def exposition(services: Iterable[Lifetime], reports: replicas.Reports | None = None) -> str:
    """`reports` are those of one service's routers, and add how full its result cache is."""
    lines = {
        name: [f"# HELP keepwarm_{name} {meaning}", f"# TYPE keepwarm_{name} {kind}"]
        for name, (kind, meaning) in _FAMILIES.items()
    }
    for life in services:
        own = _labels(workspace=life.workspace, service=life.service)[1:]
        parts = (_whole(life.total), _tenants(life), _pods(life), _space(reports or {}))
        for name, labels, value in (sample for part in parts for sample in part):
            if isinstance(value, Times):
                lines[name] += _histogram(f"keepwarm_{name}", own + labels, value)
            else:
                lines[name].append(f"keepwarm_{name}{{{own}{labels}}} {value}")
    return "".join("\n".join(family) + "\n" for family in lines.values())


def _labels(**values: str) -> str:
    return "".join(f',{name}="{text.translate(_ESCAPES)}"' for name, text in values.items())


def _histogram(name: str, labels: str, times: Times) -> list[str]:
    counts = accumulate(times.counts or (0,) * (len(times.bounds) + 1))
    buckets = zip((*times.bounds, "+Inf"), counts, strict=True)
    return [
        *(f'{name}_bucket{{{labels},le="{bound}"}} {count}' for bound, count in buckets),
        f"{name}_count{{{labels}}} {times.count}",
        f"{name}_sum{{{labels}}} {times.seconds}",
    ]


def _whole(total: Counts) -> Iterator[_Sample]:
    for source, tokens in total.tokens.by_source.items():
        yield "prompt_tokens_total", f',source="{source}"', tokens
    for cause, tokens in asdict(total.causes).items():
        yield "computed_tokens_total", f',cause="{cause}"', tokens
    yield "saved_seconds_total", "", total.saved_seconds
    yield "waited_seconds_total", ',place="router"', total.held_seconds
    yield "waited_seconds_total", ',place="pod"', total.queued_seconds
    yield "first_token_seconds", ',cache="hit"', total.first_token_hit
    yield "first_token_seconds", ',cache="miss"', total.first_token_miss
    yield "between_tokens_seconds", "", total.between_tokens
    if total.lookups.total:
        for tier, times in total.lookup_times.items():
            yield "result_cache_lookup_seconds", f',tier="{tier}"', times


def _tenants(life: Lifetime) -> Iterator[_Sample]:
    for tenant, counts in life.parts[Kind.TENANT].items():
        whose, traffic = _labels(tenant=tenant), counts.traffic
        yield "requests_total", whose, traffic.requests
        yield "request_errors_total", whose, traffic.errors
        yield "requests_refused_total", whose, traffic.refused
        yield "tenant_prompt_tokens_total", whose, traffic.prompt_tokens
        yield "tenant_cached_tokens_total", whose, traffic.cached_tokens
    for name, counts in life.parts[Kind.LOOKUPS].items():
        tenant, _, model = name.partition(" ")
        whose, lookups = _labels(model=model, tenant=tenant), counts.lookups
        for tier, hits in lookups.hits_by_source.items():
            yield "result_cache_hits_total", f'{whose},tier="{tier}"', hits
        yield "result_cache_misses_total", whose, lookups.missed
        yield "result_cache_bypasses_total", whose, lookups.bypassed
        saved = "result_cache_saved_tokens_total"
        yield saved, f'{whose},kind="prompt"', lookups.prompt_tokens_saved
        yield saved, f'{whose},kind="answer"', lookups.answer_tokens_saved


def _pods(life: Lifetime) -> Iterator[_Sample]:
    for pod, counts in life.parts[Kind.POD].items():
        whose, movement = _labels(pod=pod), counts.movement
        for source, tokens in counts.tokens.by_source.items():
            yield "pod_prompt_tokens_total", f'{whose},source="{source}"', tokens
        yield "evicted_tokens_total", f'{whose},tier="device"', movement.device_evicted
        yield "evicted_tokens_total", f'{whose},tier="host"', movement.host_evicted
        yield "peer_bytes_total", f'{whose},direction="received"', movement.received_bytes
        yield "peer_bytes_total", f'{whose},direction="sent"', movement.sent_bytes
        yield "failed_pulls_total", whose, movement.failed_pulls
    for pod, levels in life.levels.items():
        whose = _labels(pod=pod)
        yield "requests_running", whose, levels.running
        yield "requests_waiting", whose, levels.waiting
        if levels.host_capacity:
            yield "cache_tokens", f'{whose},tier="device"', levels.device_held
            yield "cache_tokens", f'{whose},tier="host"', levels.host_held
            yield "cache_capacity_tokens", f'{whose},tier="device"', levels.device_capacity
            yield "cache_capacity_tokens", f'{whose},tier="host"', levels.host_capacity


def _space(reports: replicas.Reports) -> Iterator[_Sample]:
    for space in replicas.spaces(reports):
        where = _labels(tier=space.tier, node=space.node)
        for name in ("entries", "used_bytes", "limit_bytes"):
            yield f"result_cache_{name}", where, getattr(space, name)
