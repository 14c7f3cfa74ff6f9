"""Anthropic's messages."""

from collections.abc import Iterator
from typing import Any

import msgspec

from router.results.forms.manner import Manner, Reply
from router.results.forms.pieces import extend, joined

_TEXT_FIELDS = ("thinking", "signature", "text")  # each has a kind of delta, named after it
_ENDING = ("stop_reason", "stop_sequence")

_decode = msgspec.json.Decoder(dict[str, Any]).decode


def is_finished(reply: Reply) -> bool:
    return bool(reply.get("stop_reason"))


class AnthropicFold:
    def __init__(self) -> None:
        self._reply: Reply = {}
        self._blocks: dict[int, Reply] = {}

    def add(self, data: bytes) -> bool:
        event = _decode(data)
        match event["type"]:
            case "message_start":
                self._reply = event["message"]
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                block = self._blocks[event["index"]]
                for name, piece in event["delta"].items():
                    if name != "type":
                        extend(block, name, piece)
            case "message_delta":
                usage = (self._reply.get("usage") or {}) | (event.get("usage") or {})
                self._reply |= event["delta"] | {"usage": usage}
            case "content_block_stop" | "message_stop" | "ping":
                pass
            case other:
                raise ValueError(f"The stream has an event of type {other}.")
        return False

    def whole(self) -> Reply:
        blocks = list(map(joined, self._blocks.values()))
        for block in blocks:
            if arguments := block.pop("partial_json", None):
                block["input"] = _decode(arguments)
        return self._reply | {"content": blocks or [{"type": "text", "text": ""}]}


def events(reply: Reply, manner: Manner) -> bytes:
    return b"".join(
        b"event: %b\ndata: %b\n\n" % (event["type"].encode(), msgspec.json.encode(event))
        for event in _events(reply)
    )


def _events(reply: Reply) -> Iterator[Reply]:
    usage = reply["usage"]
    unended: Reply = dict.fromkeys(_ENDING)
    start: Reply = reply | unended | {"content": [], "usage": usage | {"output_tokens": 0}}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(reply["content"]):
        texts = [name for name in _TEXT_FIELDS if block.get(name)]
        deltas = [{"type": f"{name}_delta", name: block[name]} for name in texts]
        empty = block | dict.fromkeys(texts, "")
        if block.get("input"):
            arguments = msgspec.json.encode(block["input"]).decode()
            deltas.append({"type": "input_json_delta", "partial_json": arguments})
            empty["input"] = {}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {name: reply.get(name) for name in _ENDING}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}
