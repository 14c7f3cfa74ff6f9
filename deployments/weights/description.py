"""Reads a model's facts out of its config and its list of files, as vLLM will."""

import json
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, PositiveInt, ValidationError

from deployments.errors import Refused
from deployments.weights.facts import DTYPE_BYTES, IMAGE_SPLITTERS, WEIGHT_FILES, ModelFacts
from inference.config.pod import Task

DESCRIBING_FILES = {
    "config": "config.json",
    "tokenizer": "tokenizer_config.json",
    "modules": "modules.json",
    "sentences": "sentence_bert_config.json",
}

# In these every layer attends to the whole prompt, unless the config turns on a sliding window.
_FULL_ATTENTION = {
    *IMAGE_SPLITTERS,
    "GPT2LMHeadModel",
    "GraniteForCausalLM",
    "LlamaForCausalLM",
    "MistralForCausalLM",
    "MixtralForCausalLM",
    "Qwen2ForCausalLM",
    "Qwen2MoeForCausalLM",
    "Qwen2VLForConditionalGeneration",
    "Qwen2_5_VLForConditionalGeneration",
    "Qwen3ForCausalLM",
    "Qwen3MoeForCausalLM",
    "Qwen3VLForConditionalGeneration",
    "Qwen3VLMoeForConditionalGeneration",
}
# By how an architecture's name ends; the first match counts. None is a kind that no route serves.
_TASKS: dict[tuple[str, ...], Task | None] = {
    ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration"): "generate",
    ("ForSequenceClassification",): "classify",
    ("ChatModel", "RewardModel"): None,
    ("Model", "BertForMaskedLM", "RobertaForMaskedLM"): "embed",
}


def _named(*names: str) -> Any:
    return Field(validation_alias=AliasChoices(*names))


class _Shape(BaseModel):
    num_hidden_layers: PositiveInt = _named("num_hidden_layers", "n_layer")
    num_attention_heads: PositiveInt = _named("num_attention_heads", "n_head")
    hidden_size: PositiveInt = _named("hidden_size", "n_embd")
    max_position_embeddings: PositiveInt = _named("max_position_embeddings", "n_positions")
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    vocab_size: PositiveInt | None = None
    sliding_window: int | None = None
    use_sliding_window: bool = True
    layer_types: list[str] | None = None
    dtype: str | None = Field(None, validation_alias=AliasChoices("dtype", "torch_dtype"))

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
    vision_config: dict[str, Any] | None = None


class _Module(BaseModel):
    type: str
    path: str = Field("", pattern=r"^(\w[\w.-]*)?$")  # the engine reads files there


class _Files(BaseModel):
    config: dict[str, Any]
    tokenizer: dict[str, Any] = {}
    modules: list[_Module] = []
    sentences: dict[str, Any] = {}

    def folders_of(self, kind: str) -> list[str]:
        return [module.path for module in self.modules if module.type.endswith(f".{kind}")]

    @property
    def input_limits(self) -> list[int]:
        """An encoder often takes fewer tokens than it has positions."""
        given = self.tokenizer.get("model_max_length"), self.sentences.get("max_seq_length")
        return [limit for limit in given if type(limit) is int and limit > 0]


def describe(model: str, revision: str, folder: Path, file_sizes: Mapping[str, int]) -> ModelFacts:
    """`folder` needs to hold only the DESCRIBING_FILES."""
    files = _read(model, folder, file_sizes)
    try:
        header = _Header.model_validate(files.config)
        task = _task(model, header, pools=bool(files.folders_of("Pooling")))
        shape = _Shape.model_validate(header.text_config or files.config)
    except ValidationError as invalid:
        names = ", ".join(str(error["loc"][0]) for error in invalid.errors() if error["loc"])
        raise Refused.field(
            "model",
            f"The config.json of {model} gives no usable {names or 'settings'}, "
            "so its memory cannot be computed. Choose a transformer language model.",
        ) from None
    # vLLM would leave out a dense layer whose weights are missing, and give other vectors.
    for pattern in (WEIGHT_FILES, *(f"{at}/model.safetensors" for at in files.folders_of("Dense"))):
        if not any(size for name, size in file_sizes.items() if fnmatch(name, pattern)):
            raise Refused.field(
                "model", f"{model} has no {pattern} files. Choose its safetensors version."
            )
    architecture, dtype = header.architectures[0], header.dtype or shape.dtype
    limits = [] if task == "generate" else files.input_limits
    return ModelFacts(
        id=model,
        revision=revision,
        architecture=architecture,
        full_attention=architecture in _FULL_ATTENTION and not shape.has_window,
        layers=shape.num_hidden_layers,
        heads=shape.num_attention_heads,
        kv_heads=shape.num_key_value_heads or shape.num_attention_heads,
        head_size=shape.head_dim or shape.hidden_size // shape.num_attention_heads,
        max_tokens=min([shape.max_position_embeddings, *limits]),
        stored_dtype=dtype if dtype in DTYPE_BYTES else "float32",
        quantized=header.quantization_config is not None,
        weight_file_bytes=sum(n for name, n in file_sizes.items() if name.endswith(".safetensors")),
        chats="chat_template" in files.tokenizer
        or bool({"chat_template.jinja", "chat_template.json"} & file_sizes.keys()),
        task=task,
        vocabulary=shape.vocab_size or 0,
        sees_images=header.vision_config is not None,
    )


def _read(model: str, folder: Path, file_sizes: Mapping[str, int]) -> _Files:
    if "config.json" not in file_sizes:
        raise Refused.field(
            "model", f"{model} has no config.json. Choose a model in the Hugging Face format."
        )
    contents = {}
    for field, name in DESCRIBING_FILES.items():
        try:
            if name in file_sizes:
                # As vLLM reads it, which takes no byte-order mark.
                contents[field] = json.loads((folder / name).read_text("utf-8"))
        except (OSError, ValueError, RecursionError) as error:
            advice = "It must be JSON in UTF-8, without a byte-order mark."
            message = f"Cannot read {name} of {model}: {error}. {advice}"
            raise Refused.field("model", message) from None
    try:
        return _Files.model_validate(contents)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        name = DESCRIBING_FILES[str(first["loc"][0])]
        raise Refused.field("model", f"Cannot read {name} of {model}: {first['msg']}.") from None


def _task(model: str, header: _Header, pools: bool) -> Task:
    architecture = header.architectures[0]
    task = next((task for ends, task in _TASKS.items() if architecture.endswith(ends)), None)
    if pools and task != "classify":  # many embedding models keep a generator's name
        task = "embed"
    if header.is_encoder_decoder or not task:
        raise Refused.field(
            "model",
            f"{model} is a {architecture}. Choose a decoder that generates text, "
            "or a model that embeds, classifies or ranks text.",
        )
    return task
