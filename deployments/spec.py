"""The service spec. The wizard, the REST API and files all validate through `parse_spec`."""

import difflib
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from deployments import units
from deployments.errors import FieldErrors, Refused
from deployments.weights.catalogue import canonical_model
from inference.config.arguments import REASONING_PARSERS, TOOL_CALL_PARSERS, check_engine_args

NO_PARSER = "none"
PARSER_CHOICES = {
    "tool_call_parser": (NO_PARSER, *sorted(TOOL_CALL_PARSERS)),
    "reasoning_parser": (NO_PARSER, *sorted(REASONING_PARSERS)),
}


def _lowercase(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Give a whole number.")
    return value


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


def _check_printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("This holds an invisible character. Type it again.")
    return text


AnyCase = BeforeValidator(_lowercase)
Count = Annotated[int, BeforeValidator(_not_a_switch)]
Text = Annotated[str, Field(min_length=1, max_length=1024), AfterValidator(_check_printable)]
Size = Annotated[
    int,
    BeforeValidator(units.parse_size),
    PlainSerializer(units.write_size),
    WithJsonSchema({"type": "string", "examples": ["1GiB"]}),
]
Duration = Annotated[
    int,
    BeforeValidator(units.parse_duration),
    PlainSerializer(units.write_duration),
    WithJsonSchema({"type": "string", "examples": ["10m"]}),
]
Dtype = Literal["bfloat16", "float16", "float32"]
Template = Literal["single-machine", "single-machine-multi-gpu"]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_default(cls, fields: object) -> object:
        if not isinstance(fields, Mapping):
            return fields
        return {k: v for k, v in fields.items() if v is not None or k not in cls.model_fields}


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
    tool_call_parser: Annotated[Text, AnyCase] | None = Field(
        None, description="Reads tool calls out of the answer. Catalogue models bring their own."
    )
    reasoning_parser: Annotated[Text, AnyCase] | None = Field(
        None, description="Separates reasoning from the answer. Catalogue models bring their own."
    )
    args: tuple[Text, ...] = Field(
        (), max_length=64, description="More vLLM flags, from an allow-list."
    )

    @field_validator("tool_call_parser", "reasoning_parser")
    @classmethod
    def _known_parser(cls, parser: str | None, info: ValidationInfo) -> str | None:
        choices = PARSER_CHOICES[str(info.field_name)]
        if parser is not None and parser not in choices:
            raise ValueError(f"vLLM has no such parser. Choose from: {', '.join(choices)}.")
        return parser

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
        "lru", description="What goes when the cache is full. Nothing expires by age."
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
    memory: Size = Field(
        256 * units.MIB, description="Redis holds the index of blocks, never the blocks themselves."
    )

    @field_validator("memory")
    @classmethod
    def _enough_to_start(cls, memory: int) -> int:
        if memory < 16 * units.MIB:
            raise ValueError("Redis needs at least 16MiB.")
        return memory


class ResultCacheSpec(Section):
    enabled: bool = False
    match: Annotated[Literal["exact", "normalized", "semantic"], AnyCase] = "exact"
    ttl: Duration = 3600
    sampled_ttl: Duration | None = None
    consistency: Annotated[Literal["eventual", "strong"], AnyCase] = "eventual"
    similarity: float = 0.9
    embedder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    images: Annotated[Literal["content", "perceptual"], AnyCase] = "content"
    image_distance: Count = 10
    max_entry: Size = units.MIB
    memory: Size | None = None
    max_memory: Size = 256 * units.MIB
    shards: Count = 1
    redis_memory: Size = 256 * units.MIB
    redis_timeout_ms: Count | None = None
    disk: Size = 1024 * units.MIB
    sensitive_action: Annotated[Literal["skip", "mask"], AnyCase] = "skip"
    sensitive_kinds: tuple[str, ...] = ()
    sensitive_patterns: tuple[str, ...] = ()
    sensitive_fields: tuple[str, ...] = ()


class NetworkSpec(Section):
    vpc: Text = Field("default", description="The address range that the service lives in.")
    vswitch: Text = Field(
        "default", description="Each pod, router and Redis takes an address from this subnet."
    )
    security_group: Text = Field("default", description="Which addresses may call the service.")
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
    template: Annotated[Template, AnyCase] = "single-machine"
    resource_group: Text = Field(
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

    def document(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def values(self) -> dict[str, Any]:
        """Every field, by its dotted path."""
        flat: dict[str, Any] = {}
        for key, value in self.document().items():
            is_section = isinstance(value, dict)
            flat |= {f"{key}.{k}": v for k, v in value.items()} if is_section else {key: value}
        return flat

    def with_values(self, values: Mapping[str, object]) -> Self:
        return self.model_validate(merge(self.document(), nest(values)))


def parse_spec(document: object) -> ServiceSpec:
    if not isinstance(document, Mapping):
        raise Refused.field("spec", "A spec is a mapping with at least a name and a model.")
    try:
        return ServiceSpec.model_validate(document)
    except ValidationError as invalid:
        errors: FieldErrors = {}
        for error in invalid.errors():
            path = ".".join(part for part in error["loc"] if isinstance(part, str))
            errors.setdefault(path or "spec", []).append(_message(error))
        raise Refused(errors) from None


def section_at(path: str) -> type[Section]:
    """The section that holds the field at a dotted path."""
    section: Any = ServiceSpec
    for name in path.split(".")[:-1]:
        section = section.model_fields[name].annotation
    return section  # type: ignore[no-any-return]


def _message(error: ErrorDetails) -> str:
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "missing":
            return "This is required."
        case "model_type":
            return "Give a mapping of settings."
        case "tuple_type":
            return "Give a list."
        case "extra_forbidden":
            *parents, name = map(str, error["loc"])
            known = list(section_at(".".join([*parents, ""])).model_fields)
            nearest = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {nearest[0]}?" if nearest else f"Known: {', '.join(known)}."
            return f"Unknown field. {hint}"
    return f"{error['msg']}."


def merge(document: Mapping[str, Any], patch: Mapping[str, Any]) -> dict[str, Any]:
    def merged(old: Any, new: Any) -> Any:
        return merge(old, new) if isinstance(old, Mapping) and isinstance(new, Mapping) else new

    return {**document, **{key: merged(document.get(key), value) for key, value in patch.items()}}


def nest(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turns {"engine.dtype": x} into {"engine": {"dtype": x}}."""
    document: dict[str, Any] = {}
    for path, value in values.items():
        section, dot, name = path.partition(".")
        if dot and section not in values:
            document.setdefault(section, {})[name] = value
        else:
            document[path] = value
    return document
