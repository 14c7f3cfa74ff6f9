"""Replies of the routes that embed, classify and rank, from a text's character n-grams."""

import base64
import math
import secrets
import struct
import time
import zlib

DIMENSIONS = 384


def vector(item):
    """Of length 1, in float32. Texts that share most of their n-grams come close."""
    text = item if isinstance(item, str) else " ".join(map(str, item))
    numbers = [0.0] * DIMENSIONS
    padded = f"^{text}$"
    for size in (1, 2, 3):
        for start in range(len(padded) - size + 1):
            drawn = zlib.crc32(padded[start : start + size].encode())
            numbers[drawn % DIMENSIONS] += 1 if drawn >> 31 else -1
    length = math.hypot(*numbers) or 1
    return list(struct.unpack(f"<{DIMENSIONS}f", _packed([n / length for n in numbers])))


def _packed(numbers):
    return struct.pack(f"<{len(numbers)}f", *numbers)


def _similarity(first, second):
    return sum(a * b for a, b in zip(vector(first), vector(second), strict=True))


def _items(given):
    """One text or one list of token ids stands for a list of one."""
    return [given] if isinstance(given, str) or isinstance(given[0], int) else given


def _listing(kind, data, tokens):
    usage = {"prompt_tokens": tokens, "total_tokens": tokens, "completion_tokens": 0}
    return {
        "id": f"{kind}-{secrets.token_hex(8)}",
        "object": "list",
        "created": int(time.time()),
        "data": [{"index": index, **fields} for index, fields in enumerate(data)],
        "usage": usage | dict.fromkeys(("prompt_tokens_details", "completion_tokens_details")),
    }


def embeddings(body, count):
    items = _items(body["input"])
    vectors = [vector(item)[: body.get("dimensions")] for item in items]
    if body.get("encoding_format") == "base64":
        vectors = [base64.b64encode(_packed(numbers)).decode() for numbers in vectors]
    return _listing(
        "embd", [{"object": "embedding", "embedding": v} for v in vectors], count(items)
    )


def classification(body, count):
    items = _items(body["input"])
    chances = [(1 + vector(item)[0]) / 2 for item in items]
    data = [{"label": "LABEL_0", "probs": [chance], "num_classes": 1} for chance in chances]
    return _listing("classify", data, count(items))


def scores(body, count):
    firsts = _items(next((body[n] for n in ("queries", "text_1", "data_1") if n in body), None))
    names = ("documents", "items", "text_2", "data_2")
    seconds = _items(next((body[name] for name in names if name in body), None))
    firsts = firsts * len(seconds) if len(firsts) == 1 else firsts
    pairs = zip(firsts, seconds, strict=True)
    data = [{"object": "score", "score": _similarity(*pair)} for pair in pairs]
    return _listing("score", data, count(firsts + seconds))


def ranking(body, count):
    query, documents = body["query"], _items(body["documents"])
    results = [
        {
            "index": index,
            "document": {"text": text, "multi_modal": None},
            "relevance_score": _similarity(query, text),
        }
        for index, text in enumerate(documents)
    ]
    results.sort(key=lambda result: -result["relevance_score"])
    tokens = count([query] * len(documents) + documents)
    return {
        "id": f"score-{secrets.token_hex(8)}",
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
        "results": results[: body.get("top_n") or None],
    }


POOLED = {
    "/v1/embeddings": embeddings,
    "/classify": classification,
    **dict.fromkeys(("/score", "/v1/score"), scores),
    **dict.fromkeys(("/rerank", "/v1/rerank", "/v2/rerank"), ranking),
}
