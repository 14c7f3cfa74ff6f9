"""What is known of a model for serving it, and which of its files that needs."""

from fnmatch import fnmatch

from pydantic import BaseModel, ConfigDict

from inference.config.pod import Task

DTYPE_BYTES = {"bfloat16": 2, "float16": 2, "float32": 4}

# Safetensors only, since the other weight formats are pickles and can run code.
WEIGHT_FILES = "model*.safetensors"
# Sentence Transformers keeps a model's last layers in folders such as 1_Pooling and 2_Dense.
LAYER_FOLDERS = "[0-9]_*"
OTHER_FOLDERS = ("[!0-9]*/*", "?[!_]*/*")
SERVING_FILES = (
    *(WEIGHT_FILES, "*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken"),
    f"{LAYER_FOLDERS}/model.safetensors",
)

IMAGE_SPLITTERS = {"Idefics3ForConditionalGeneration", "SmolVLMForConditionalGeneration"}


class ModelFacts(BaseModel):
    """Stored with each service, so a new field needs a default."""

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
    task: Task = "generate"
    sees_images: bool = False
    vocabulary: int = 0
    # The catalogue's when the model was chosen, so that editing an entry changes no service.
    tool_call_parser: str | None = None
    reasoning_parser: str | None = None

    @property
    def is_folder(self) -> bool:
        return self.id.startswith("/")

    @property
    def splits_images(self) -> bool:
        return self.sees_images and self.architecture in IMAGE_SPLITTERS

    def weight_bytes(self, dtype: str) -> int:
        if self.quantized:
            return self.weight_file_bytes
        return self.weight_file_bytes * DTYPE_BYTES[dtype] // DTYPE_BYTES[self.stored_dtype]

    def token_bytes(self, dtype: str, ranks: int) -> int:
        """Keys and values for one token. Each rank holds at least one head, if only as a copy."""
        return 2 * self.layers * max(self.kv_heads, ranks) * self.head_size * DTYPE_BYTES[dtype]


def is_needed(file_name: str) -> bool:
    def is_among(patterns: tuple[str, ...]) -> bool:
        return any(fnmatch(file_name, pattern) for pattern in patterns)

    return is_among(SERVING_FILES) and not is_among(OTHER_FOLDERS)
