"""Chats of three sizes. Those of one size share every turn but the last."""

import functools
import json
import random
from dataclasses import dataclass
from pathlib import Path

from minijinja import render_str
from tokenizers import CompiledTokenizer, Tokenizer

SIZES_KB = (1, 16, 128)
MODEL = "bench"
BLOCK_TOKENS = 64
TURN_BYTES = 1000
# wrk puts a new number here in each request.
NUMBER = "@NUMBER@"


@dataclass(frozen=True)
class Chat:
    body: str
    tokens: list[int]
    shared_tokens: list[int]  # the whole blocks before the last turn


def chat_template(model: Path) -> str:
    return str(json.loads((model / "tokenizer_config.json").read_text())["chat_template"])


@functools.cache
def _vocabulary(model: Path) -> tuple[CompiledTokenizer, list[str]]:
    tokenizer = Tokenizer.from_file(model / "tokenizer.json").compile()
    pieces = (tokenizer.decode([token]) for token in range(300, 12_000))
    return tokenizer, [piece for piece in pieces if piece.startswith(" ") and piece[1:].isalpha()]


def chat(
    model: Path, size_kb: int, *, stream: bool = False, max_tokens: int = 100, seed: int = 0
) -> Chat:
    tokenizer, words = _vocabulary(model)
    draw = random.Random(size_kb + 1000 * seed)

    def prose(length: int) -> str:
        text = ""
        while len(text) < length:
            text += "".join(draw.choices(words, k=12)) + draw.choice([".", ",", ".\n", ' "so".'])
        return text[:length]

    length = min(TURN_BYTES, size_kb * 1024 // 3)
    roles = ["user", "assistant"] * (size_kb * 1024 // (length + 40) // 2)
    history = [{"role": role, "content": prose(length)} for role in roles]
    messages = [*history, {"role": "user", "content": f"Question {NUMBER}:{prose(150)}"}]

    def tokens(turns: list[dict[str, str]]) -> list[int]:
        return tokenizer.encode(render_str(chat_template(model), messages=turns)).ids

    shared = tokens(history)
    body = {"model": MODEL, "max_tokens": max_tokens, "stream": stream, "messages": messages}
    return Chat(json.dumps(body), tokens(messages), shared[: -(len(shared) % BLOCK_TOKENS) or None])
