"""What a replica is told about the result cache, and what it reports."""

from typing import Literal

import msgspec
import re2

Match = Literal["exact", "normalized", "semantic"]
SensitiveKind = Literal["email", "phone", "bank_card", "chinese_id"]
Tier = Literal["memory", "redis", "disk"]
TIERS: tuple[Tier, ...] = ("memory", "redis", "disk")

# On the admin address.
REPORT_PATH = "/results/report"  # GET: a Report
ENTRIES_PATH = "/results/entries"  # POST an EntryQuery: a list of EntrySummary

# A sorted set in the cache's Redis, whose one member's score is the service's generation. Only the
# console writes it, and it lapses, so that a Redis that was away confirms nothing.
GENERATION_KEY = "keepwarm:results:1:generation"
GENERATION_MEMBER = "generation"
GENERATION_LEASE_SECONDS = 10

DEFAULT_SIMILARITY = 0.9
DEFAULT_IMAGE_DISTANCE = 10
MAX_IMAGE_DISTANCE = 16
LEAST_MEMORY_BYTES = 16 * 2**20
LONGEST_REDIS_TIMEOUT_MS = 15  # that self-tuning chooses
TAG = r"[\w.:@/-]{1,64}"  # with re.ASCII
# The upper bounds of the lookup time histograms, which have one more count for the rest.
LOOKUP_SECONDS = (0.00001, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1)


class Sensitive(msgspec.Struct, frozen=True, kw_only=True):
    action: Literal["skip", "mask"] = "skip"
    kinds: tuple[SensitiveKind, ...] = ()
    patterns: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()  # names of JSON fields, at any depth


class Invalidation(msgspec.Struct, frozen=True, kw_only=True):
    """Ends the entries of earlier generations that have all that it names: one or more of three."""

    generation: int
    tenant: str | None = None
    key: str | None = None  # 32 hexadecimal digits, as Cache-Status shows it
    tag: str | None = None


class TierSettings(msgspec.Struct, frozen=True, kw_only=True):
    memory_bytes: int | None = None  # None: tuned, from LEAST_MEMORY_BYTES to max_memory_bytes
    max_memory_bytes: int = 256 * 2**20
    redis_urls: tuple[str, ...] = ()  # more than one make a Redis Cluster
    redis_timeout_ms: int | None = None  # None: tuned
    disk_bytes: int = 2**30  # 0 turns the tier off


class ResultCacheSettings(msgspec.Struct, frozen=True, kw_only=True):
    # A digest of the model, its revision and every setting that changes answers. An answer is
    # stored only if its pod has the same.
    answers: str
    generation: int = 0  # rises with each invalidation
    floor: int = 0  # every entry of an earlier generation has ended
    invalidations: tuple[Invalidation, ...] = ()
    strong: bool = False

    match: Match = "exact"
    similarity: float = DEFAULT_SIMILARITY
    embedder_url: str | None = None  # a pod that takes the service's secret; None until it serves
    embedder_id: str = ""  # its model and revision
    image_distance: int | None = None  # None: images match by content

    ttl_seconds: float = 3600
    sampled_ttl_seconds: float = 0  # 0: sampled requests are not cached
    max_entry_bytes: int = 2**20
    tiers: TierSettings = TierSettings()
    sensitive: Sensitive = Sensitive()


class Counts(msgspec.Struct, kw_only=True):
    """One tenant's lookups since the replica started. Each input of an embedding call is one."""

    memory: int = 0  # hits, by tier
    redis: int = 0
    disk: int = 0
    shared: int = 0  # joined an identical call in flight
    missed: int = 0
    bypassed: int = 0  # not looked up
    prompt_tokens_saved: int = 0
    answer_tokens_saved: int = 0


class Histogram(msgspec.Struct, kw_only=True):
    counts: list[int]  # by LOOKUP_SECONDS, and not cumulative
    seconds: float = 0


class Space(msgspec.Struct, frozen=True, kw_only=True):
    tier: Tier
    node: str  # the same in every replica's report where they share it
    entries: int
    used_bytes: int
    limit_bytes: int


class Adjustment(msgspec.Struct, frozen=True, kw_only=True):
    """A change that self-tuning made."""

    number: int  # from 1 in each incarnation
    message: str  # with the reason


class SemanticHit(msgspec.Struct, frozen=True, kw_only=True):
    at: float  # Unix time
    tenant: str
    key: str
    asked: str
    matched: str
    similarity: float


class Report(msgspec.Struct, frozen=True, kw_only=True):
    incarnation: str  # the counts start again from 0 when it changes
    tenants: dict[str, Counts]
    lookups: dict[Tier, Histogram]
    spaces: list[Space]
    redis_timeout_ms: float
    adjustments: list[Adjustment]  # the latest
    semantic_hits: list[SemanticHit]  # the latest


class EntryQuery(msgspec.Struct, frozen=True, kw_only=True):
    tenant: str | None = None
    tag: str | None = None
    key: str | None = None  # or how it begins
    limit: int = 100  # the last used come first


class EntrySummary(msgspec.Struct, frozen=True, kw_only=True):
    key: str
    tenant: str
    route: str
    tags: tuple[str, ...]
    tier: Tier  # the fastest that has it
    size: int
    stored_at: float  # Unix times
    expires_at: float
    used_at: float
    hits: int


def compile_pattern(pattern: str) -> re2._Regexp:
    """RE2 never backtracks, so no pattern can take more than linear time. Raises ValueError."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True  # groups would force RE2 onto its slow engine
    options.max_mem = 2**21
    try:
        compiled = re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(
            f"{pattern!r} is not a pattern in RE2's syntax, which has no look-around and no "
            f"back-references: {cause}."
        ) from None
    if compiled.search(""):
        raise ValueError(f"{pattern!r} matches empty text, and so every answer.")
    return compiled
