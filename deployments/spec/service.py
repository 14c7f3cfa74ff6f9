"""A service's spec, section by section."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from deployments import units
from deployments.errors import Refused
from deployments.spec.documents import flatten, merge, nest
from deployments.spec.fields import AnyCase, Count, Duration, RedisMemory, Section, Size, Text
from deployments.spec.result_cache import ResultCacheSpec
from deployments.weights.catalogue import canonical_model
from inference.config.arguments import REASONING_PARSERS, TOOL_CALL_PARSERS, check_engine_args

# An export leaves out defaults, so raise the version when a default or a field's meaning changes.
VERSION_FIELD, SPEC_VERSION = "spec_version", 1
NO_PARSER = "none"
PARSER_CHOICES = {
    "tool_call_parser": (NO_PARSER, *sorted(TOOL_CALL_PARSERS)),
    "reasoning_parser": (NO_PARSER, *sorted(REASONING_PARSERS)),
}

Dtype = Literal["bfloat16", "float16", "float32"]
# A request may also name an administrator's template, which is expanded before it is parsed.
Template = Annotated[
    Literal["single-machine", "single-machine-multi-gpu"],
    AnyCase,
    WithJsonSchema({"type": "string", "examples": ["single-machine", "single-machine-multi-gpu"]}),
]


def _check_parser(parser: str, info: ValidationInfo) -> str:
    choices = PARSER_CHOICES[str(info.field_name)]
    if parser not in choices:
        raise ValueError(f"vLLM has no such parser. Choose from: {', '.join(choices)}.")
    return parser


Parser = Annotated[Text, AnyCase, AfterValidator(_check_parser)]
Place = Annotated[Text, AnyCase]


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,38}[a-z0-9])?", name):
        raise ValueError(
            "Use up to 40 lowercase letters, digits and hyphens, starting with a letter "
            "and not ending with a hyphen: support-bot."
        )
    return name


def _check_domain(domain: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", domain):
        raise ValueError(f"{domain!r} is not a host name. Write it as images.example.com.")
    return domain


class EngineSpec(Section):
    name: Annotated[Literal["vllm"], AnyCase] = "vllm"
    max_model_len: Count | None = Field(
        None, ge=128, description="The most tokens in one request, prompt and answer together."
    )
    device_cache: Size | None = Field(
        None, description="Memory for the fastest tier, in each pod: on its GPUs, or in RAM on CPU."
    )
    dtype: Annotated[Literal["auto", Dtype], AnyCase] = Field(
        "auto", description="The number format of weights and cache."
    )
    max_num_seqs: Count | None = Field(
        None, ge=1, le=1024, description="The most requests that a pod works on at once."
    )
    tool_call_parser: Parser | None = Field(
        None, description="Reads tool calls out of the answer. Catalogue models bring their own."
    )
    reasoning_parser: Parser | None = Field(
        None, description="Separates reasoning from the answer. Catalogue models bring their own."
    )
    args: tuple[Text, ...] = Field(
        (), max_length=64, description="More vLLM flags, from an allow-list."
    )

    @field_validator("args")
    @classmethod
    def _allowed_args(cls, args: tuple[str, ...]) -> tuple[str, ...]:
        check_engine_args(args)
        return args


class ContextCacheSpec(Section):
    enabled: bool = Field(True, description="Keep computed prefixes in RAM and share them.")
    capacity: Size | None = Field(
        None, description="RAM for the context cache in each pod, all its GPUs together."
    )
    eviction: Annotated[Literal["lru", "conversation"], AnyCase] = Field(
        "lru",
        description="What goes when the cache is full. Keeping conversations gains most where "
        "the cache is small for the traffic.",
    )


class RouterSpec(Section):
    replicas: Count = Field(1, ge=1, le=8, description="Router processes sharing the endpoint.")
    request_timeout: Duration = Field(
        600, description="How long a pod may stay silent before its request fails."
    )
    max_retries: Count = Field(
        2, ge=0, le=5, description="Other pods to try when one fails before the answer begins."
    )
    media_domains: tuple[Annotated[str, AnyCase, AfterValidator(_check_domain)], ...] = Field(
        (), max_length=64, description="The only hosts that a request's media URLs may point to."
    )

    @field_validator("request_timeout")
    @classmethod
    def _sensible_timeout(cls, seconds: int) -> int:
        if not 1 <= seconds <= 86400:
            raise ValueError("Choose between 1s and 24h.")
        return seconds


class RedisSpec(Section):
    memory: RedisMemory = Field(
        256 * units.MIB, description="Redis holds the index of blocks, never the blocks themselves."
    )


class NetworkSpec(Section):
    vpc: Place = Field("default", description="The address range that the service lives in.")
    vswitch: Place = Field(
        "default", description="Each pod, router and Redis takes an address from this subnet."
    )
    security_group: Place = Field("default", description="Which addresses may call the service.")
    public: bool = Field(
        False, description="Listen beyond this machine. The security group still decides who calls."
    )


class ServiceSpec(Section):
    """What is left out, or null, is chosen to suit the model and the resource group."""

    name: Annotated[str, AfterValidator(_check_name)] = Field(
        description="Unique in the workspace. Requests may give it as their model."
    )
    model: Annotated[Text, AfterValidator(canonical_model)] = Field(
        description="A catalogue entry, a hub id, or a folder under a model root."
    )
    revision: Text | None = Field(
        None, description="A branch, tag or commit on the hub. It is pinned to a commit."
    )
    template: Template = Field(
        "single-machine", description="A template's values fill in what you leave out."
    )
    resource_group: Place = Field(
        "default", description="The cores, memory and GPUs that the pods may be given."
    )
    replicas: Count = Field(1, ge=1, le=64, description="Inference pods behind the router.")
    gpus_per_pod: Count | None = Field(
        None, ge=1, le=16, description="The model is split over this many GPUs."
    )
    cores_per_pod: Count | None = Field(
        None, ge=1, le=1024, description="Cores that each pod computes on, where there is no GPU."
    )
    engine: EngineSpec = EngineSpec()
    context_cache: ContextCacheSpec = ContextCacheSpec()
    router: RouterSpec = RouterSpec()
    redis: RedisSpec = RedisSpec()
    result_cache: ResultCacheSpec = ResultCacheSpec()
    network: NetworkSpec = NetworkSpec()

    @model_validator(mode="before")
    @classmethod
    def _of_a_known_version(cls, fields: object) -> object:
        if not isinstance(fields, Mapping):
            return fields
        if str(version := fields.get(VERSION_FIELD)).strip() not in ("None", str(SPEC_VERSION)):
            raise ValueError(
                f"This has {VERSION_FIELD} {version!a:.20}, and this Keepwarm reads "
                f"{SPEC_VERSION}. If it is from a newer one, upgrade Keepwarm."
            )
        return {name: value for name, value in fields.items() if name != VERSION_FIELD}

    def document(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def values(self) -> dict[str, Any]:
        """Every field, by its dotted path."""
        return flatten(self.document())

    def with_values(self, values: Mapping[str, object]) -> Self:
        return self.model_validate(merge(self.document(), nest(values)))


def parse_spec(document: object) -> ServiceSpec:
    if not isinstance(document, Mapping):
        raise Refused.field("spec", "A spec is a mapping with at least a name and a model.")
    return ServiceSpec.parse(document)
