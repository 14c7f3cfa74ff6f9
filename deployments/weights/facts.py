"""What a model's config and file list say about serving it."""

from collections.abc import Mapping
from fnmatch import fnmatch
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from deployments.errors import Refused

DTYPE_BYTES = {"bfloat16": 2, "float16": 2, "float32": 4}

# Safetensors only, since the other weight formats are pickles and can run code.
_WEIGHT_FILES = "model*.safetensors"
SERVING_FILES = (_WEIGHT_FILES, "*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken")

# In these every layer attends to the whole prompt, unless the config turns on a sliding window.
_FULL_ATTENTION = {
    "GPT2LMHeadModel",
    "GraniteForCausalLM",
    "LlamaForCausalLM",
    "MistralForCausalLM",
    "MixtralForCausalLM",
    "Qwen2ForCausalLM",
    "Qwen2MoeForCausalLM",
    "Qwen3ForCausalLM",
    "Qwen3MoeForCausalLM",
}
_GENERATORS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")


class ModelFacts(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str  # a hub id, or a folder's absolute path
    revision: str
    architecture: str
    full_attention: bool
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    max_tokens: int
    stored_dtype: str
    quantized: bool
    weight_file_bytes: int
    chats: bool  # whether it has a chat template

    @property
    def is_folder(self) -> bool:
        return self.id.startswith("/")

    def weight_bytes(self, dtype: str) -> int:
        if self.quantized:
            return self.weight_file_bytes
        return self.weight_file_bytes * DTYPE_BYTES[dtype] // DTYPE_BYTES[self.stored_dtype]

    def token_bytes(self, dtype: str, ranks: int) -> int:
        """Keys and values for one token. Each rank holds at least one head, if only as a copy."""
        return 2 * self.layers * max(self.kv_heads, ranks) * self.head_size * DTYPE_BYTES[dtype]


def _named(*names: str) -> Any:
    return Field(validation_alias=AliasChoices(*names))


class _Config(BaseModel):
    num_hidden_layers: PositiveInt = _named("num_hidden_layers", "n_layer")
    num_attention_heads: PositiveInt = _named("num_attention_heads", "n_head")
    hidden_size: PositiveInt = _named("hidden_size", "n_embd")
    max_position_embeddings: PositiveInt = _named("max_position_embeddings", "n_positions")
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    sliding_window: int | None = None
    use_sliding_window: bool = True
    layer_types: list[str] | None = None

    @property
    def has_window(self) -> bool:
        if self.layer_types:
            return set(self.layer_types) != {"full_attention"}
        return bool(self.sliding_window) and self.use_sliding_window


class _Header(BaseModel):
    architectures: list[str] = Field(min_length=1)
    is_encoder_decoder: bool = False
    dtype: str | None = Field(None, validation_alias=AliasChoices("dtype", "torch_dtype"))
    quantization_config: dict[str, Any] | None = None
    text_config: dict[str, Any] | None = None


def is_needed(file_name: str) -> bool:
    return "/" not in file_name and any(fnmatch(file_name, kind) for kind in SERVING_FILES)


def describe(
    model: str, revision: str, config: Any, file_sizes: Mapping[str, int], chats: bool
) -> ModelFacts:
    try:
        header = _Header.model_validate(config)
        architecture = header.architectures[0]
        if header.is_encoder_decoder or not architecture.endswith(_GENERATORS):
            raise Refused.field(
                "model", f"{model} is a {architecture}. Choose a decoder model that generates text."
            )
        shape = _Config.model_validate(header.text_config or config)
    except ValidationError as invalid:
        names = ", ".join(str(error["loc"][0]) for error in invalid.errors() if error["loc"])
        raise Refused.field(
            "model",
            f"The config.json of {model} gives no usable {names or 'settings'}, "
            "so its memory cannot be computed. Choose a transformer language model.",
        ) from None
    weight_file_bytes = sum(
        size for name, size in file_sizes.items() if fnmatch(name, _WEIGHT_FILES)
    )
    if not weight_file_bytes:
        raise Refused.field(
            "model", f"{model} has no {_WEIGHT_FILES} files. Choose its safetensors version."
        )
    return ModelFacts(
        id=model,
        revision=revision,
        architecture=architecture,
        full_attention=architecture in _FULL_ATTENTION and not shape.has_window,
        layers=shape.num_hidden_layers,
        heads=shape.num_attention_heads,
        kv_heads=shape.num_key_value_heads or shape.num_attention_heads,
        head_size=shape.head_dim or shape.hidden_size // shape.num_attention_heads,
        max_tokens=shape.max_position_embeddings,
        stored_dtype=header.dtype if header.dtype in DTYPE_BYTES else "float32",
        quantized=header.quantization_config is not None,
        weight_file_bytes=weight_file_bytes,
        chats=chats,
    )
