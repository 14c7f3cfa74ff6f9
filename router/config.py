"""What a router replica is told: `python -m router REPLICA.json`."""

import hashlib
from typing import Annotated

import msgspec

from router.results.config import ResultCacheSettings

# On the admin address. Both answer with a ReplicaState.
STATE_PATH = "/state"
SNAPSHOT_PATH = "/snapshot"
# POST until the answer is `true`: it then takes no client, and has answered all that it had.
RETIRE_PATH = "/retire"

SNAPSHOT_FORMAT = 1  # raise it when a router that ignored a change would do wrong

MAX_HELD_REQUESTS = 1024


class ReplicaConfig(msgspec.Struct, frozen=True, kw_only=True):
    """Fixed for the life of the process."""

    name: str
    host: str  # the endpoint, which a service's local replicas share
    port: int
    admin_host: str
    admin_port: int
    secret: str  # guards the admin port, opens the pods, and keys the tenants' cache salts
    snapshot_path: str
    snapshot_key: str | None = None  # Fernet's, if the file is encrypted: it has Redis's passwords
    # Where it keeps what was pushed, if `snapshot_path` can be behind that when it restarts.
    pushed_path: str | None = None
    results_folder: str | None = None  # the result cache's disk tier; local replicas share it
    sockets_folder: str | None = None  # private; where local replicas pass on the endpoint's socket
    drain_seconds: float = 25  # how long running requests may go on after SIGTERM


class PodAddress(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    url: str
    draining: bool = False  # gets no new requests
    answers: str = ""  # see ResultCacheSettings


class TenantKey(msgspec.Struct, frozen=True, kw_only=True):
    digest: str
    tenant: str
    expires_at: float | None = None  # Unix time
    requests_per_minute: Annotated[int, msgspec.Meta(ge=1)] | None = None  # at each replica


class Snapshot(msgspec.Struct, frozen=True, kw_only=True):
    """All that can change while a router runs. Written to a file, then pushed to each replica."""

    format: int = SNAPSHOT_FORMAT
    version: int  # a replica ignores a snapshot older than the one it has
    service: str
    model_names: tuple[str, ...]  # what a request's `model` may say
    pods: tuple[PodAddress, ...]
    keys: tuple[TenantKey, ...]
    allowed_sources: tuple[str, ...]  # CIDRs, from the security group
    trusted_proxies: tuple[str, ...] = ()  # CIDRs whose X-Forwarded-For says who calls
    media_domains: tuple[str, ...] = ()
    redis_url: str | None = None  # None with the context cache off: route to the least loaded pod
    request_timeout_seconds: float = 600  # the longest silence allowed from a pod
    max_retries: int = 2  # other pods to try while the answer has not begun
    max_held_requests: Annotated[int, msgspec.Meta(ge=1)] = MAX_HELD_REQUESTS  # by each replica
    result_cache: ResultCacheSettings | None = None


class _AnyFormat(msgspec.Struct):
    format: int = 1


def read_snapshot(encoded: bytes) -> Snapshot:
    """Raises ValueError."""
    if (found := msgspec.json.decode(encoded, type=_AnyFormat).format) > SNAPSHOT_FORMAT:
        raise ValueError(
            f"It is from a newer Keepwarm: it has format {found}, and this router reads up to "
            f"{SNAPSHOT_FORMAT}."
        )
    return msgspec.json.decode(encoded, type=Snapshot)


class PodState(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    healthy: bool
    in_flight: int
    queued_tokens: int
    device_blocks: int
    host_blocks: int


class ReplicaState(msgspec.Struct, frozen=True, kw_only=True):
    """A replica's answer on its admin port."""

    snapshot_version: int  # -1 while it has none
    pods: tuple[PodState, ...]
    problems: tuple[str, ...] = ()  # why the service is Degraded, as sentences for its page
    held_requests: int = 0  # waiting in the router for a pod
    # It needs the snapshot pushed again: it could not keep the last one, or it has started or been
    # away, and bypasses the result cache meanwhile.
    unconfirmed: bool = False


def key_digest(key: str) -> str:
    # Keys are long and random, so a fast hash is enough.
    return hashlib.sha256(key.encode()).hexdigest()
