"""A tiny model folder, made without a download."""

import json
import struct
from pathlib import Path

BLOCK = 128  # not a real CPU pod's, so that a router must ask
BEGIN, TURN, END = "<|begin|>", "<|turn|>", "<|end|>"
TEMPLATE = Path(__file__).with_name("chat_template.jinja").read_text()

SHAPE = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8192,
    "vocab_size": 320,
    "tie_word_embeddings": True,
    "torch_dtype": "bfloat16",
}

# Few, so a token is about one character, but enough that a wrong cut in a text changes its tokens.
_MERGES = [("Ġ", "t"), ("h", "e"), ("Ġt", "he"), ("i", "n"), ("e", "r"), ("Ċ", "Ċ"), ("Ġ", "Ġ")]


def kv_bytes_per_token(shape=SHAPE):
    head = shape.get("head_dim") or shape["hidden_size"] // shape["num_attention_heads"]
    return 2 * shape["num_hidden_layers"] * shape["num_key_value_heads"] * head * 2


def write_model(folder, template=TEMPLATE, **shape):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer_config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": BEGIN,
        "eos_token": END,
        "chat_template": template,
    }
    (folder / "config.json").write_text(json.dumps(SHAPE | shape))
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
    (folder / "tokenizer.json").write_text(json.dumps(_tokenizer()))
    (folder / "model.safetensors").write_bytes(_weights())
    return folder


def write_embedder(folder):
    return write_model(folder, None, architectures=["BertModel"], torch_dtype="float32")


def _tokenizer():
    # Byte-level BPE spells the 68 bytes that do not print as the characters from U+0100 on.
    alphabet = [*range(33, 127), *range(161, 173), *range(174, 256 + 68)]
    words = [*map(chr, alphabet), *map("".join, _MERGES)]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    added = [
        {"id": len(words) + number, "content": content, "special": True, **flags}
        for number, content in enumerate((BEGIN, TURN, END))
    ]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    text = {"Sequence": {"id": "A", "type_id": 0}}
    return {
        "version": "1.0",
        "added_tokens": added,
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [{"SpecialToken": {"id": BEGIN, "type_id": 0}}, text],
            "pair": [text, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": {BEGIN: {"id": BEGIN, "ids": [len(words)], "tokens": [BEGIN]}},
        },
        "model": {
            "type": "BPE",
            "vocab": {word: number for number, word in enumerate(words)},
            "merges": _MERGES,
        },
    }


def _weights():
    shape = [SHAPE["vocab_size"], SHAPE["hidden_size"]]
    size = shape[0] * shape[1] * 2
    tensor = {"dtype": "BF16", "shape": shape, "data_offsets": [0, size]}
    header = json.dumps({"model.embed_tokens.weight": tensor}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(size)
