"""Requests that are new each time. Their text is Python's reference manual, which ships with it."""

import base64
import io
import random
from dataclasses import dataclass
from functools import cache
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.console.site import name_of
from router.results.prose import asks_for_editing
from router.routes import ROUTES

type Body = dict[str, Any]

SERVICE = name_of(0)
_LINES = "\n".join(topics.values()).splitlines()
# A chat that speaks of grammar or spelling is matched exactly, which is less work.
MANUAL = "\n".join(line for line in _LINES if not asks_for_editing(line.encode()))
_DRAW = random.Random(0)
_GENERATING = {"model": SERVICE, "temperature": 0}


@dataclass(frozen=True)
class Size:
    name: str
    passages: int  # turns of a chat, or inputs to embed or rank
    characters: int  # of each
    tools: int
    answer_tokens: int
    photo: tuple[int, int]


SMALL = Size("small", 2, 200, 0, 16, (640, 480))
LARGE = Size("large", 200, 2000, 40, 2000, (4000, 3000))
SIZES = (SMALL, LARGE)
_POOLED_CHARACTERS = 300  # such models take short texts


def passage(characters: int) -> str:
    start = _DRAW.randrange(len(MANUAL) - characters)
    return f"Note {_DRAW.getrandbits(48)}. {MANUAL[start : start + characters]}"


def question() -> str:
    return f"What does note {_DRAW.getrandbits(48)} say about the order of evaluation?"


def turns(size: Size) -> list[Body]:
    roles = ["user", "assistant"] * (size.passages // 2)
    history = [{"role": role, "content": passage(size.characters)} for role in roles]
    return [*history, {"role": "user", "content": question()}]


def chat(size: Size) -> Body:
    tools = [{"type": "function", "function": tool} for tool in _tools(size, "parameters")]
    body = _GENERATING | {"messages": turns(size), "max_tokens": size.answer_tokens}
    return body | {"tools": tools} if tools else body


def chinese_chat(size: Size) -> Body:
    """Ideographs at random, so it has no words for a tokenizer to remember."""
    body = chat(size)
    for turn in body["messages"][:-1]:
        letters = _DRAW.choices(range(0x4E00, 0x5E00), k=size.characters // 3)
        turn["content"] = "".join(chr(each) if each % 12 else "。" for each in letters)
    return body


def photo_chat(size: Size, *, asked: str = "", quality: int = 90) -> Body:
    image = {"type": "image_url", "image_url": {"url": _photo(size.photo, quality)}}
    content = [{"type": "text", "text": asked or question()}, image]
    return _GENERATING | {"messages": [{"role": "user", "content": content}], "max_tokens": 16}


def body_for(path: str, size: Size) -> Body:
    """A route that is added to the router stops the benchmark until it has a case here."""
    if ROUTES[path].pools:
        texts = [passage(min(size.characters, _POOLED_CHARACTERS)) for _ in range(size.passages)]
        if path.endswith(("embeddings", "classify")):
            return {"model": SERVICE, "input": texts}
        asking = "query" if path.endswith("rerank") else "queries"
        return {"model": SERVICE, asking: question(), "documents": texts}
    length, limit = size.passages * size.characters, size.answer_tokens
    match path:
        case "/v1/chat/completions":
            return chat(size)
        case "/v1/completions":
            return _GENERATING | {"prompt": passage(length), "max_tokens": limit}
        case "/v1/responses":
            return _GENERATING | {"input": turns(size), "max_output_tokens": limit}
        case "/v1/messages" | "/v1/messages/count_tokens":
            tools = _tools(size, "input_schema")
            return _GENERATING | {"messages": turns(size), "tools": tools, "max_tokens": limit}
        case "/tokenize":
            return {"model": SERVICE, "prompt": passage(length)}
        case "/detokenize":
            return {"model": SERVICE, "tokens": _DRAW.choices(range(100, 20_000), k=length // 4)}
    raise NotImplementedError(f"There is no request for {path}.")


def _tools(size: Size, schema_field: str) -> list[Body]:
    def schema() -> Body:
        fields = {f"field_{n}": {"type": "string", "description": passage(60)} for n in range(6)}
        return {"type": "object", "properties": fields}

    return [
        {"name": f"tool_{number}", "description": passage(200), schema_field: schema()}
        for number in range(size.tools)
    ]


@cache
def _photo(pixels: tuple[int, int], quality: int) -> str:
    """Soft patches of colour with grain, which take about as many bytes as a camera's picture."""
    draw, file = np.random.default_rng(0), io.BytesIO()
    patches = Image.fromarray(draw.integers(30, 220, (9, 12, 3), np.uint8))
    picture = np.asarray(patches.resize(pixels, Image.Resampling.BICUBIC))
    grain = draw.integers(0, 12, (pixels[1], pixels[0], 1), np.uint8)
    Image.fromarray(np.minimum(picture, 240) + grain).save(file, "JPEG", quality=quality)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
