"""The spec's `result_cache` section."""

import re
from typing import Annotated, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
)

from deployments.spec.fields import (
    AnyCase,
    Count,
    Duration,
    RedisMemory,
    Section,
    Size,
    Text,
    at_least,
)
from deployments.units import KIB, MIB, write_duration, write_size
from deployments.weights.catalogue import canonical_model
from router.results.config import (
    DEFAULT_IMAGE_DISTANCE,
    LEAST_MEMORY_BYTES,
    MAX_IMAGE_DISTANCE,
    Match,
    ResultCacheSettings,
    SensitiveKind,
    compile_pattern,
)

_DEFAULTS = ResultCacheSettings(answers="")
_LONGEST_TTL = 365 * 86400
_LARGEST_ENTRY = 64 * MIB
_LEAST_DISK = 16 * MIB
_KINDS = {kind.replace("_", ""): kind for kind in get_args(SensitiveKind)} | {
    "creditcard": "bank_card"
}


def _kind(typed: object) -> str:
    letters = re.sub(r"[\s_-]", "", str(typed).lower())
    if kind := _KINDS.get(re.sub(r"(address(es)?|numbers?|s)$", "", letters)):
        return str(kind)
    raise ValueError(f"{typed!r} is no kind. Choose from: {', '.join(get_args(SensitiveKind))}.")


def _check_pattern(pattern: str) -> str:
    if re.search(r"[\r\n\0]", pattern):
        raise ValueError(rf"{pattern!r} must be one line. Write a line break as \n.")
    compile_pattern(pattern)
    return pattern


def _off_is_no_bytes(typed: object) -> object:
    return "0B" if str(typed).strip().lower() in ("0", "off", "false") else typed


Kind = Annotated[SensitiveKind, BeforeValidator(_kind)]
Pattern = Annotated[
    str, StringConstraints(strip_whitespace=False, max_length=1024), AfterValidator(_check_pattern)
]
Memory = Annotated[Size, at_least(LEAST_MEMORY_BYTES)]


class ResultCacheSpec(Section):
    enabled: bool = Field(False, description="Answer a repeated request without the model.")
    match: Annotated[Match, AnyCase] = Field(
        _DEFAULTS.match, description="Which requests count as the same."
    )
    ttl: Duration = Field(
        int(_DEFAULTS.ttl_seconds), description="How long an answer is kept. Hits do not renew it."
    )
    sampled_ttl: Duration | None = Field(
        None,
        description="Also keep answers to sampled requests, for this long. Whoever asks again "
        "then gets the same answer, not a new one.",
    )
    consistency: Annotated[Literal["eventual", "strong"], AnyCase] = Field(
        "eventual",
        description="Strong confirms each hit in Redis first, and misses while Redis or the "
        "console is down.",
    )
    similarity: float = Field(
        _DEFAULTS.similarity,
        ge=0.5,
        le=1,
        allow_inf_nan=False,
        description="From 0.5 to 1. Higher gives fewer hits, and fewer wrong ones.",
    )
    embedder: Annotated[Text, AfterValidator(canonical_model)] = Field(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        description="The model that compares questions. It runs as one more sub-service.",
    )
    images: Annotated[Literal["content", "perceptual"], AnyCase] = Field(
        "content",
        description="Perceptual also matches a resized or recompressed copy. Avoid it where "
        "a small detail decides the answer.",
    )
    image_distance: Count = Field(
        DEFAULT_IMAGE_DISTANCE,
        ge=0,
        le=MAX_IMAGE_DISTANCE,
        description=f"Bits by which two images' hashes may differ, up to {MAX_IMAGE_DISTANCE}.",
    )
    max_entry: Annotated[Size, at_least(KIB)] = Field(
        _DEFAULTS.max_entry_bytes, description="A larger answer is served, but not stored."
    )
    memory: Memory | None = Field(
        None, description="The memory tier of each router replica. Left out, it tunes itself."
    )
    max_memory: Memory = Field(
        _DEFAULTS.tiers.max_memory_bytes,
        description="How far the memory tier may grow while it tunes itself.",
    )
    shards: Count = Field(1, ge=1, le=16, description="More than one make a Redis Cluster.")
    redis_memory: RedisMemory = Field(256 * MIB, description="The Redis tier, for each shard.")
    redis_timeout_ms: Count | None = Field(
        None,
        ge=1,
        le=1000,
        description="How long a lookup waits for Redis. Left out, it tunes itself.",
    )
    disk: Annotated[Size, BeforeValidator(_off_is_no_bytes)] = Field(
        _DEFAULTS.tiers.disk_bytes, description="The disk tier outlasts restarts. 0 turns it off."
    )
    sensitive_action: Annotated[Literal["skip", "mask"], AnyCase] = Field(
        _DEFAULTS.sensitive.action,
        description="Masking changes the first answer too, and its stream then comes in one piece.",
    )
    sensitive_kinds: tuple[Kind, ...] = Field((), description="Data that is never stored.")
    sensitive_patterns: tuple[Pattern, ...] = Field(
        (), max_length=32, description="Your own, as regular expressions in RE2's syntax."
    )
    sensitive_fields: tuple[Text, ...] = Field(
        (), max_length=64, description="Names of fields in JSON answers, at any depth."
    )

    @field_validator("ttl")
    @classmethod
    def _sensible_ttl(cls, seconds: int) -> int:
        if not 1 <= seconds <= _LONGEST_TTL:
            raise ValueError(f"Choose between 1s and {write_duration(_LONGEST_TTL)}.")
        return seconds

    @field_validator("sampled_ttl")
    @classmethod
    def _within_ttl(cls, seconds: int | None, info: ValidationInfo) -> int | None:
        if seconds and seconds > (ttl := info.data.get("ttl", seconds)):
            raise ValueError(f"Choose no more than the ttl, which is {write_duration(ttl)}.")
        return seconds or None

    @field_validator("similarity", mode="before")
    @classmethod
    def _not_a_switch(cls, typed: object) -> object:
        if isinstance(typed, bool):
            raise ValueError("Give a number from 0.5 to 1.")
        return typed

    @field_validator("max_entry")
    @classmethod
    def _sensible_entry(cls, size: int) -> int:
        if size > _LARGEST_ENTRY:
            raise ValueError(f"The most is {write_size(_LARGEST_ENTRY)}.")
        return size

    @field_validator("disk")
    @classmethod
    def _off_or_useful(cls, size: int) -> int:
        if 0 < size < _LEAST_DISK:
            raise ValueError(f"Give at least {write_size(_LEAST_DISK)}, or 0 to turn it off.")
        return size

    @field_validator("sensitive_kinds", "sensitive_patterns", "sensitive_fields")
    @classmethod
    def _enforceable(cls, rules: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if rules and info.data.get("images") == "perceptual":
            raise ValueError(
                "Perceptual matching stores a small copy of each image, which cannot be searched "
                "for sensitive data. Set images to content, or declare none."
            )
        return tuple(dict.fromkeys(rules))
