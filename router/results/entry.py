"""One stored answer."""

import msgspec


class Entry(msgspec.Struct, kw_only=True, array_like=True, gc=False):
    """Stored as MessagePack in this order, so a new field goes last and has a default."""

    key: bytes  # 16 bytes
    tenant: str
    route: str
    body: bytes  # the reply as it is when not streamed; for embeddings, one input's vector
    stored_at: float  # Unix times, as are the others
    expires_at: float
    generation: int  # the service's, when the request arrived
    sampled: bool = False
    tags: tuple[str, ...] = ()
    rules: bytes = b""  # a digest of the rules for sensitive data that it has passed
    prompt_tokens: int = 0
    answer_tokens: int = 0
    buckets: tuple[bytes, ...] = ()  # under which similar requests find it; 16 bytes each
    likeness: bytes = b""  # what they are verified against
    hits: int = 0
    used_at: float = 0
    scope: bytes = b""  # a digest of the model and settings that its key was made under
    masked: bool = False
