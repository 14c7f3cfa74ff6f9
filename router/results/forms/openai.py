"""Chats and completions."""

from collections.abc import Iterator
from typing import Any

import msgspec

from router.results.forms.manner import Manner, Reply
from router.results.forms.pieces import extend, joined

_DONE = b"[DONE]"
_UNFINISHED = (None, "abort", "error")
# A delta's other strings come in pieces.
_SENT_WHOLE = frozenset({"role", "id", "type", "name", "finish_reason", "stop_reason"})
_ENDING = ("finish_reason", "stop_reason")
_ENVELOPE = ("id", "created", "model", "system_fingerprint")

_decode = msgspec.json.Decoder(dict[str, Any]).decode


def is_finished(reply: Reply) -> bool:
    choices = reply.get("choices")
    return bool(choices) and all(c.get("finish_reason") not in _UNFINISHED for c in choices or ())


class OpenAiFold:
    def __init__(self) -> None:
        self._reply: Reply = {}
        self._choices: dict[int, Reply] = {}

    def add(self, data: bytes) -> bool:
        if data == _DONE:
            return False
        chunk = _decode(data)
        if (choices := chunk.pop("choices", None)) is None:
            raise ValueError("The stream has an error.")
        _update(self._reply, chunk)
        for choice in choices:
            _append(self._choices.setdefault(choice["index"], {}), choice)
        return not choices

    def whole(self) -> Reply:
        choices = [joined(self._choices[index]) for index in sorted(self._choices)]
        for choice in choices:
            if (message := choice.pop("delta", None)) is not None:
                choice["message"] = _message(message)
        kind = self._reply["object"].removesuffix(".chunk")
        return self._reply | {"object": kind, "choices": choices}


def _update(into: Reply, more: Reply) -> None:
    for name, value in more.items():
        if value is not None or name not in into:
            into[name] = value


def _append(into: Reply, piece: Reply) -> None:
    for name, value in piece.items():
        before = into.get(name)
        if name == "tool_calls" and value:
            calls = into[name] = before or {}
            for call in value:
                _append(calls.setdefault(call.pop("index"), {}), call)
        elif not before:
            if value is not None or name not in into:
                into[name] = value
        elif type(value) is dict:
            _append(before, value)
        elif type(value) is str and name not in _SENT_WHOLE:
            extend(into, name, value)
        elif type(value) is list:
            before += value
        elif value is not None:
            into[name] = value


def _message(deltas: Reply) -> Reply:
    calls = deltas.pop("tool_calls", None)
    message: Reply = {"role": "assistant", "content": ""} | deltas
    if calls:
        message["tool_calls"] = [
            calls[index]
            | {"type": calls[index].get("type") or "function"}
            | {"function": {"arguments": ""} | _present(calls[index]["function"])}
            for index in sorted(calls)
        ]
    if not message["content"] and (calls or message.get("reasoning")):
        message["content"] = None
    return message


def events(reply: Reply, manner: Manner) -> bytes:
    is_chat = reply["object"] == "chat.completion"
    envelope = {name: reply[name] for name in _ENVELOPE if reply.get(name) is not None}
    envelope["object"] = "chat.completion.chunk" if is_chat else reply["object"]
    usage = {"usage": reply.get("usage")}
    pieces = [p for c in reply["choices"] for p in (_chat_pieces(c) if is_chat else [c])]
    chunks = [envelope | {"choices": [piece]} for piece in pieces]
    rest = {name: value for name, value in reply.items() if name not in (*chunks[0], "usage")}
    chunks[0] |= _present(rest)
    if manner.running_usage:
        chunks = [chunk | usage for chunk in chunks]
    if manner.final_usage:
        chunks.append(envelope | {"choices": []} | usage)
    return b"".join(b"data: %b\n\n" % data for data in (*map(msgspec.json.encode, chunks), _DONE))


def with_fingerprint(event: bytes, usage_event: bytes) -> bytes:
    """The engine puts it on a stream's last chunk, which is the usage only if that is asked for."""
    try:
        chunk, usage = (_decode(each.removeprefix(b"data:")) for each in (event, usage_event))
        chunk["system_fingerprint"] = usage["system_fingerprint"]
    except KeyError, ValueError:
        return event
    return b"data: %b\n\n" % msgspec.json.encode(chunk)


def _chat_pieces(choice: Reply) -> Iterator[Reply]:
    """Reasoning, text and calls each get a chunk, as many clients read only one from each."""
    message = _present(choice["message"])
    blank = {"index": choice["index"], "logprobs": None, "finish_reason": None}
    yield blank | {"delta": {"role": message.pop("role"), "content": ""}}
    calls = message.pop("tool_calls", None)
    if reasoning := message.pop("reasoning", None):
        yield blank | {"delta": {"reasoning": reasoning}}
    rest = {name: value for name, value in choice.items() if name not in ("message", *_ENDING)}
    yield blank | rest | {"delta": message}
    for index, call in enumerate(calls or ()):
        yield blank | {"delta": {"tool_calls": [{"index": index} | call]}}
    yield blank | {"delta": {}} | {name: choice[name] for name in _ENDING if name in choice}


def _present(fields: Reply) -> Reply:
    return {name: value for name, value in fields.items() if value is not None}
