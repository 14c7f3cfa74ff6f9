"""The built-in catalogue, and the ways in which people name a model."""

import re
from importlib.resources import files

import msgspec

from deployments.weights.facts import DTYPE_BYTES, ModelFacts
from inference.config.pod import Task


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    family: str
    summary: str
    tool_call_parser: str | None = None
    reasoning_parser: str | None = None
    gated: bool = False
    task: Task = "generate"
    sees_images: bool = False
    dtype: str = "bfloat16"
    architecture: str
    billion_parameters: float
    shape: dict[str, int]

    @property
    def title(self) -> str:
        return self.id.partition("/")[2]

    @property
    def weight_bytes(self) -> int:
        return int(self.billion_parameters * 1e9) * DTYPE_BYTES[self.dtype]

    def preview(self) -> ModelFacts:
        return ModelFacts(
            id=self.id,
            revision="",
            architecture=self.architecture,
            full_attention=True,
            stored_dtype=self.dtype,
            quantized=False,
            weight_file_bytes=self.weight_bytes,
            chats=self.task == "generate",
            task=self.task,
            sees_images=self.sees_images,
            **self.shape,
        )


_FILE = files(__package__).joinpath("catalogue.toml").read_bytes()
CATALOGUE = {e.id: e for e in msgspec.toml.decode(_FILE, type=dict[str, list[Entry]])["models"]}
_SPELLINGS = {name.lower(): e.id for e in CATALOGUE.values() for name in (e.id, e.title)}
_HUB_URL = re.compile(
    r"(?i)(?:https?://[^/]+|hf:/|(?:www\.)?(?:huggingface\.co|hf\.co))/([^?#]+).*"
)


def canonical_model(model: str) -> str:
    if url := _HUB_URL.fullmatch(model):
        model = url[1].strip("/").removesuffix("/tree/main").removesuffix(".git")
        if model.count("/") > 1:
            raise ValueError(
                "This address points inside a model. Give the model's own page, "
                "and put a branch or commit in revision."
            )
    return _SPELLINGS.get(model.lower(), model)
