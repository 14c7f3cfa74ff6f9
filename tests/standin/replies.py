"""An answer in each route's form, whole and as a stream's events."""

import json
import secrets
import time
from dataclasses import dataclass, field


@dataclass
class Answer:
    model: str
    pieces: list[str]
    cut_short: bool
    prompt_tokens: int
    cached_tokens: int
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def text(self):
        return "".join(self.pieces)


def _event(data, named=False):
    name = f"event: {data['type']}\n" if named else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def _openai(answer, kind, choice=None, *, last=False, with_usage=False):
    reason = ("length" if answer.cut_short else "stop") if last else None
    reply = {"id": answer.id, "object": kind, "created": int(time.time()), "model": answer.model}
    reply["choices"] = [{"index": 0, "finish_reason": reason, **choice}] if choice else []
    if with_usage:
        reply["usage"] = {
            "prompt_tokens": answer.prompt_tokens,
            "completion_tokens": len(answer.pieces),
            "total_tokens": answer.prompt_tokens + len(answer.pieces),
            "prompt_tokens_details": {"cached_tokens": answer.cached_tokens},
        }
    return reply


def _openai_events(answer, body, kind, choices):
    for number, choice in enumerate(choices, 1):
        yield _event(_openai(answer, kind, choice, last=number == len(choices)))
    if (body.get("stream_options") or {}).get("include_usage"):
        yield _event(_openai(answer, kind, with_usage=True))
    yield "data: [DONE]\n\n"


def chat(answer):
    choice = {"message": {"role": "assistant", "content": answer.text}}
    return _openai(answer, "chat.completion", choice, last=True, with_usage=True)


def chat_events(answer, body):
    deltas = [{"role": "assistant", "content": ""}, *({"content": p} for p in answer.pieces)]
    return _openai_events(answer, body, "chat.completion.chunk", [{"delta": d} for d in deltas])


def completion(answer):
    return _openai(answer, "text_completion", {"text": answer.text}, last=True, with_usage=True)


def completion_events(answer, body):
    return _openai_events(answer, body, "text_completion", [{"text": p} for p in answer.pieces])


def message(answer):
    return {
        "id": answer.id,
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": [{"type": "text", "text": answer.text}],
        "stop_reason": "max_tokens" if answer.cut_short else "end_turn",
        "usage": {
            "input_tokens": answer.prompt_tokens - answer.cached_tokens,
            "cache_read_input_tokens": answer.cached_tokens,
            "output_tokens": len(answer.pieces),
        },
    }


def message_events(answer, body):
    whole = message(answer)
    ending = {"stop_reason": whole["stop_reason"]}
    events = [
        {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": p}}
            for p in answer.pieces
        ),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": whole["usage"]},
        {"type": "message_stop"},
    ]
    return (_event(event, named=True) for event in events)


def response(answer):
    content = [{"type": "output_text", "text": answer.text, "annotations": []}]
    return {
        "id": answer.id,
        "object": "response",
        "model": answer.model,
        "status": "incomplete" if answer.cut_short else "completed",
        "output": [{"type": "message", "role": "assistant", "content": content}],
        "usage": {
            "input_tokens": answer.prompt_tokens,
            "input_tokens_details": {"cached_tokens": answer.cached_tokens},
            "output_tokens": len(answer.pieces),
        },
    }


def response_events(answer, body):
    whole = response(answer)
    events = [
        {"type": "response.created", "response": whole | {"status": "in_progress", "output": []}},
        *({"type": "response.output_text.delta", "delta": piece} for piece in answer.pieces),
        {"type": "response.completed", "response": whole},
    ]
    return (_event(event, named=True) for event in events)


FORMS = {
    "/v1/chat/completions": (chat, chat_events),
    "/v1/completions": (completion, completion_events),
    "/v1/messages": (message, message_events),
    "/v1/responses": (response, response_events),
}
