"""Services' lifetime figures in Prometheus's text format.

The lines are written here, one figure of all services at a time: for a thousand services,
prometheus_client alone would take a second.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from operator import attrgetter
from typing import Any

from deployments.history.counts import LOOKUP_TIERS, SOURCES, Causes, Counts, Times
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
_WHOSE = "@"

type _Column = tuple[str, str, str]  # a family, a further label, and where a row has the figure
type _Row = tuple[str, object]  # whose figures, as labels, and what holds them

_OF_A_SERVICE = (
    *(("prompt_tokens_total", f',source="{each}"', f"tokens.{each}") for each in SOURCES),
    *(
        ("computed_tokens_total", f',cause="{each}"', f"causes.{each}")
        for each in Causes.__struct_fields__
    ),
    ("saved_seconds_total", "", "saved_seconds"),
    ("waited_seconds_total", ',place="router"', "held_seconds"),
    ("waited_seconds_total", ',place="pod"', "queued_seconds"),
    ("first_token_seconds", ',cache="hit"', "first_token_hit"),
    ("first_token_seconds", ',cache="miss"', "first_token_miss"),
    ("between_tokens_seconds", "", "between_tokens"),
)
_OF_A_RESULT_CACHE = tuple(
    ("result_cache_lookup_seconds", f',tier="{each}"', f"{each}_lookups") for each in LOOKUP_TIERS
)
_OF_A_TENANT = (
    ("requests_total", "", "traffic.requests"),
    ("request_errors_total", "", "traffic.errors"),
    ("requests_refused_total", "", "traffic.refused"),
    ("tenant_prompt_tokens_total", "", "traffic.prompt_tokens"),
    ("tenant_cached_tokens_total", "", "traffic.cached_tokens"),
)
_OF_LOOKUPS = (
    *(("result_cache_hits_total", f',tier="{each}"', each) for each in (*LOOKUP_TIERS, "shared")),
    ("result_cache_misses_total", "", "missed"),
    ("result_cache_bypasses_total", "", "bypassed"),
    ("result_cache_saved_tokens_total", ',kind="prompt"', "prompt_tokens_saved"),
    ("result_cache_saved_tokens_total", ',kind="answer"', "answer_tokens_saved"),
)
_OF_A_POD = (
    *(("pod_prompt_tokens_total", f',source="{each}"', f"tokens.{each}") for each in SOURCES),
    ("evicted_tokens_total", ',tier="device"', "movement.device_evicted"),
    ("evicted_tokens_total", ',tier="host"', "movement.host_evicted"),
    ("peer_bytes_total", ',direction="received"', "movement.received_bytes"),
    ("peer_bytes_total", ',direction="sent"', "movement.sent_bytes"),
    ("failed_pulls_total", "", "movement.failed_pulls"),
)
_OF_A_QUEUE = (("requests_running", "", "running"), ("requests_waiting", "", "waiting"))
_OF_TIERS = tuple(
    (family, f',tier="{tier}"', f"{tier}_{figure}")
    for family, figure in (("cache_tokens", "held"), ("cache_capacity_tokens", "capacity"))
    for tier in ("device", "host")
)
_OF_A_SPACE = tuple(
    (f"result_cache_{each}", "", each) for each in ("entries", "used_bytes", "limit_bytes")
)


def exposition(services: Iterable[Lifetime], reports: replicas.Reports | None = None) -> str:
    """`reports` are those of one service's routers, and add how full its result cache is."""
    lines = {
        name: [f"# HELP keepwarm_{name} {meaning}\n# TYPE keepwarm_{name} {kind}\n"]
        for name, (kind, meaning) in _FAMILIES.items()
    }
    for columns, rows in _tables(services, reports or {}):
        for family, label, path in columns:
            write = _histograms if _FAMILIES[family][0] == "histogram" else _samples
            lines[family].append(write(f"keepwarm_{family}", label, attrgetter(path), rows))
    return "".join([text for family in lines.values() for text in family])


def _tables(
    services: Iterable[Lifetime], reports: replicas.Reports
) -> Iterator[tuple[Sequence[_Column], Sequence[_Row]]]:
    lives = [(_labels(workspace=it.workspace, service=it.service)[1:], it) for it in services]
    totals = [(own, life.total) for own, life in lives]
    yield _OF_A_SERVICE, totals
    yield _OF_A_RESULT_CACHE, [(own, total) for own, total in totals if total.lookups.total]

    def parts(kind: str) -> list[tuple[str, str, Counts]]:
        return [(own, *part) for own, life in lives for part in life.parts[kind].items()]

    yield _OF_A_TENANT, [(own + _labels(tenant=name), it) for own, name, it in parts(Kind.TENANT)]
    yield _OF_A_POD, [(own + _labels(pod=name), it) for own, name, it in parts(Kind.POD)]
    yield _OF_LOOKUPS, [(own + _whose(name), it.lookups) for own, name, it in parts(Kind.LOOKUPS)]
    levels = [(own + _labels(pod=n), it) for own, life in lives for n, it in life.levels.items()]
    yield _OF_A_QUEUE, levels
    yield _OF_TIERS, [(pod, each) for pod, each in levels if each.host_capacity]
    spaces = [(_labels(tier=it.tier, node=it.node), it) for it in replicas.spaces(reports)]
    yield _OF_A_SPACE, [(own + where, it) for own, _ in lives for where, it in spaces]


def _labels(**values: str) -> str:
    return "".join([f',{name}="{_escaped(text)}"' for name, text in values.items()])


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def _whose(lookups: str) -> str:
    tenant, _, model = lookups.partition(" ")
    return _labels(model=model, tenant=tenant)


def _samples(name: str, label: str, read: Callable[[Any], float], rows: Sequence[_Row]) -> str:
    return "".join([f"{name}{{{whose}{label}}} {read(row)}\n" for whose, row in rows])


def _histograms(name: str, label: str, read: Callable[[Any], Times], rows: Sequence[_Row]) -> str:
    texts = []
    for whose, row in rows:
        times = read(row)
        counts = accumulate(times.counts or (0,) * (len(times.bounds) + 1))
        lines = _lines_of_histogram(name, type(times)) % (*counts, times.count, times.seconds)
        texts.append(lines.replace(_WHOSE, whose + label))
    return "".join(texts)


@cache
def _lines_of_histogram(name: str, kind: type[Times]) -> str:
    """With a gap for each figure, and for the labels."""
    buckets = (f'{name}_bucket{{{_WHOSE},le="{bound}"}} %d\n' for bound in (*kind.bounds, "+Inf"))
    return "".join([*buckets, f"{name}_count{{{_WHOSE}}} %d\n{name}_sum{{{_WHOSE}}} %s\n"])
