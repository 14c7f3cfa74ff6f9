"""What the console may ask a replica about its traffic and its prompts, on the admin address."""

from typing import Literal

import msgspec

TRAFFIC_PATH = "/traffic"  # GET: a TrafficReport
INSPECT_PATH = "/inspect"  # POST a Pair: a Comparison, or an Objection with status 422
INSPECTED_PATHS = ("/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages")
MOST_INSPECTED_BYTES = 8 * 2**20  # of each request
# POST a chat completion, for the tenant in TENANT_HEADER (percent-encoded). The reply is the
# endpoint's, never from the result cache, and has a Choice in CHOICE_HEADER if a pod answered.
TRIAL_PATH = "/trial"
TENANT_HEADER, CHOICE_HEADER = "x-keepwarm-tenant", "x-keepwarm-choice"
TRIAL_TENANT_PREFIX = "console:"  # no key's tenant has a colon

MOST_TENANTS = 1000  # that a replica counts by name
OTHER_TENANTS = "router:others"

# A histogram has a count for each upper bound, and one more for all that is above the last.
FIRST_TOKEN_BOUNDS = (0.025, 0.05, 0.1, 0.2, 0.35, 0.6, 1, 2, 3.5, 6, 10, 20, 60)  # seconds
CAPACITY_BOUNDS = tuple(round(2 ** (half / 2)) for half in range(20, 57))  # tokens, in all pods


class Histogram(msgspec.Struct, frozen=True):
    counts: tuple[int, ...]
    seconds: float


class TenantTraffic(msgspec.Struct, frozen=True, kw_only=True):
    """The tokens are those of requests that went to a pod, as the router foresaw them."""

    tenant: str
    requests: int = 0  # with a valid key, however they ended
    errors: int = 0  # a 5xx, or a stream that broke
    refused: int = 0  # a 429
    prompt_tokens: int = 0
    cached_tokens: int = 0


class Causes(msgspec.Struct, frozen=True, kw_only=True):
    """Prompt tokens that were computed, by the reason. They add up to prompt less cached tokens."""

    never_seen: int = 0
    evicted: int = 0
    changed_early: int = 0  # this text was sent before, but behind a different beginning
    elsewhere: int = 0  # another pod had them, or was computing them at that moment
    last_block: int = 0  # after the last whole block, which is never cached


class TrafficReport(msgspec.Struct, frozen=True, kw_only=True):
    """Totals since the replica started, but for `held_requests`. Replicas' reports add up."""

    incarnation: str
    tenants: tuple[TenantTraffic, ...]
    # From a request's arrival. It is a hit if at least half of its prompt was cached.
    first_token_hit: Histogram
    first_token_miss: Histogram
    held_requests: int
    held_seconds: float  # that requests have waited in the router, together
    saved_seconds: float  # of prefill that cached tokens spared, at each pod's learnt rate
    causes: Causes
    # Prompt tokens by the least of CAPACITY_BOUNDS at which they would have been cached. The last
    # count is of those that none would have held, so the counts add up to all prompt tokens.
    tokens_by_capacity: tuple[int, ...]


class Pair(msgspec.Struct, frozen=True, kw_only=True):
    path: str  # of the endpoint, as in /v1/chat/completions
    first: str  # request bodies, as JSON text
    second: str


class Objection(msgspec.Struct, frozen=True):
    field: str  # of the Pair; "" if the fault is not in it
    message: str


Cause = Literal[
    "identical",
    "continues",  # the second only adds to the first
    "ending",  # they part late, and little is stranded
    "unrelated",
    "timestamp",
    "identifier",
    "tool_order",
    "tools",
    "key_order",
    "whitespace",
    "salt",
    "early_edit",
]


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """What the second request could reuse of the first."""

    first_tokens: int
    second_tokens: int
    shared_tokens: int
    block_size: int
    reusable_tokens: int  # the shared ones that fill whole blocks
    stranded_tokens: int  # after the parting, and in the first request too
    computed_seconds: float | None  # for all that is not reusable; None until rates are learnt
    stranded_seconds: float | None
    # The rendered prompts around the parting.
    before: str
    first_after: str
    second_after: str
    place: str  # where in the request they part, as in messages[0].content; "" if nowhere
    cause: Cause


class PodOffer(msgspec.Struct, frozen=True, kw_only=True):
    pod: str
    cached_tokens: int
    peer_tokens: int = 0  # the cached ones that it would pull from another pod
    queued_tokens: int
    running: int
    predicted_seconds: float | None


class Choice(msgspec.Struct, frozen=True, kw_only=True):
    pod: str
    reason: str  # a sentence
    held_seconds: float
    offers: tuple[PodOffer, ...]  # the best few, the chosen one first
