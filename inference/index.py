"""What pods and routers agree on: block hashes, and the index of them in Redis.

Each pod owns the truth about its blocks, and Redis holds a copy that the pod can publish again at
any time. Everything is keyed by the pod's incarnation, a random id for one life of its engine, so
nothing from a former life can be taken for the present one.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import cbor2
import msgspec

Tier = Literal["device", "host"]
TIERS: tuple[Tier, ...] = ("device", "host")

# The index keeps the last bytes of each hash: all that vLLM's device events carry by default.
BLOCK_ID_BYTES = 8

# Keys expire unless their pod renews them, so a dead pod's entries go by themselves.
HEARTBEAT_SECONDS = 1.0
EXPIRY_SECONDS = 15

_PREFIX = "keepwarm:1"

# Hash: incarnation -> PodRecord as msgpack, each field with its own expiry.
PODS_KEY = f"{_PREFIX}:pods"
# Pub/sub: Change as msgpack.
CHANGES_CHANNEL = f"{_PREFIX}:changes"


def blocks_key(incarnation: str, tier: Tier) -> str:
    """Set of the block ids that one life of a pod holds in a tier."""
    return f"{_PREFIX}:blocks:{incarnation}:{tier}"


class PodRecord(msgspec.Struct, frozen=True):
    name: str
    incarnation: str
    namespace: str
    peer_host: str
    peer_port: int
    sequence: int  # of the last Change that the sets include

    @property
    def address(self) -> tuple[str, int]:
        return self.peer_host, self.peer_port


class Change(msgspec.Struct, frozen=True):
    """One step of a pod's index, published in the transaction that updates its sets and record.

    A reader that finds a gap in `sequence` loads the sets again. A pod that publishes everything
    anew skips a number to cause that.
    """

    incarnation: str
    sequence: int
    added: dict[Tier, list[bytes]]
    removed: dict[Tier, list[bytes]]


POD_INFO_PATH = "/keepwarm/pod"
TOKENIZER_PATH = "/keepwarm/tokenizer"
# POST a Bequest until the answer is `true`: the pod has then taken what it could.
INHERIT_PATH = "/keepwarm/inherit"

# POST, and the pod is leaving. It answers with a Lull, and from then on its health probe has this
# status: a router then calls it only if no other pod is well, and a kubelet still finds it ready.
LEAVE_PATH = "/keepwarm/leave"
LEAVING_STATUS = 202


class Lull(msgspec.Struct, frozen=True):
    """Seconds since the pod last worked on a request, and since a router last checked it."""

    since_request: float
    since_router: float


class Bequest(msgspec.Struct, frozen=True):
    giver: str  # the incarnation of a pod that is about to stop
    leaving: tuple[str, ...] = ()  # the names of the pods that will follow it


class PodInfo(msgspec.Struct, frozen=True, kw_only=True):
    """A pod's JSON answer at POD_INFO_PATH: what a router needs to hash prompts as it does."""

    incarnation: str
    # A digest of all that decides a block's bytes. Pods exchange blocks only within one namespace.
    namespace: str
    block_size: int
    max_model_len: int
    device_blocks: int
    host_blocks: int
    tokenizer_digest: str  # SHA-256, in hex, of the answer at TOKENIZER_PATH
    chat_template: str | None
    tool_chat_template: str | None  # used instead when a request has tools
    content_format: Literal["string", "openai"]
    template_variables: dict[str, Any]  # special tokens and the engine's default template options


def _sha256_cbor(value: object) -> bytes:
    return hashlib.sha256(cbor2.dumps(value, canonical=True)).digest()


ROOT_HASH = _sha256_cbor("vllm-none-hash")


def block_hashes(
    tokens: Sequence[int], block_size: int, salt: str | None, parent: bytes = ROOT_HASH
) -> Iterator[bytes]:
    """vLLM's hash of each whole block of text tokens. `parent` continues an earlier chain."""
    for start in range(0, len(tokens) - block_size + 1, block_size):
        extra = [("cache_salt", salt)] if salt and parent == ROOT_HASH else None
        parent = _sha256_cbor((parent, tokens[start : start + block_size], extra))
        yield parent


def block_id(block_hash: bytes) -> bytes:
    return block_hash[-BLOCK_ID_BYTES:]


def id_of_key(key: bytes) -> bytes:
    """vLLM keys a block by its hash and, in four more bytes, the number of its group of layers."""
    return block_id(key[:-4])
