"""Streams and whole replies stand in for each other. The official clients are the judges."""

import json

import anthropic
import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.lib.streaming.chat import ChatCompletionStreamState

from router.results.forms import openai as form
from router.results.forms.manner import Manner
from tests.support.results import chat_text, is_hit, question, status, stream_data
from tests.support.routers import CHAT, KEYS, fresh_text

USAGE = {"prompt_tokens": 9, "completion_tokens": 7, "total_tokens": 16}
WITH_USAGE = {"stream": True, "stream_options": {"include_usage": True}}
ENVELOPE = {"id": "chatcmpl-1", "created": 1, "model": "support-bot"}


def logprobs(*tokens):
    rows = [{"token": t, "logprob": -0.5, "bytes": None, "top_logprobs": []} for t in tokens]
    return {"content": rows}


def call(number, name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"id": f"call-{number}", "type": "function", "function": function}


def chunk(index, delta, **more):
    choice = {"index": index, "delta": delta, "logprobs": None, "finish_reason": None} | more
    return ENVELOPE | {"object": "chat.completion.chunk", "choices": [choice]}


def sse(*events):
    return [_event(each) for each in events]


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


CHAT_WHOLE = ENVELOPE | {
    "object": "chat.completion",
    "choices": [
        {
            "index": 0,
            "message": {"role": "assistant", "reasoning": "Let me see.", "content": "你好 there"},
            "logprobs": logprobs("你好", " there"),
            "finish_reason": "stop",
            "stop_reason": "END",
        },
        {
            "index": 1,
            "message": {
                "role": "assistant",
                "content": None,
                "tool_calls": [call(0, "weather", '{"city": "Rome"}'), call(1, "time", "{}")],
            },
            "logprobs": None,
            "finish_reason": "tool_calls",
        },
    ],
    "usage": USAGE,
    "system_fingerprint": "vllm-1",
}
CHAT_CHUNKS = [
    *(chunk(index, {"role": "assistant", "content": ""}) for index in (0, 1)),
    chunk(0, {"reasoning": "Let me"}),
    chunk(1, {"tool_calls": [{"index": 0} | call(0, "weather", "")]}),
    chunk(0, {"reasoning": " see."}),
    chunk(1, {"tool_calls": [{"index": 0, "function": {"arguments": '{"city": '}}]}),
    chunk(0, {"content": "你好"}, logprobs=logprobs("你好")),
    chunk(1, {"tool_calls": [{"index": 0, "function": {"arguments": '"Rome"}'}}]}),
    chunk(1, {"tool_calls": [{"index": 1} | call(1, "time", "{}")]}, finish_reason="tool_calls"),
    chunk(
        0,
        {"content": " there"},
        logprobs=logprobs(" there"),
        finish_reason="stop",
        stop_reason="END",
    ),
    chunk(0, {}) | {"choices": [], "usage": USAGE, "system_fingerprint": "vllm-1"},
]

MESSAGE = {
    "id": "msg-1",
    "type": "message",
    "role": "assistant",
    "model": "support-bot",
    "content": [
        {"type": "thinking", "thinking": "Let me see.", "signature": "abc"},
        {"type": "text", "text": "One moment."},
        {"type": "tool_use", "id": "call-0", "name": "weather", "input": {"city": "Rome"}},
    ],
    "stop_reason": "tool_use",
    "stop_sequence": None,
    "usage": {"input_tokens": 9, "output_tokens": 7},
}


def block(index, start, *deltas):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    for kind, field, piece in deltas:
        yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}}
    yield {"type": "content_block_stop", "index": index}


MESSAGE_EVENTS = [
    {
        "type": "message_start",
        "message": MESSAGE
        | {"content": [], "stop_reason": None, "usage": {"input_tokens": 9, "output_tokens": 0}},
    },
    *block(
        0,
        {"type": "thinking", "thinking": ""},
        *(("thinking_delta", "thinking", piece) for piece in ("Let me", " see.")),
        ("signature_delta", "signature", "abc"),
    ),
    *block(1, {"type": "text", "text": ""}, ("text_delta", "text", "One moment.")),
    *block(
        2,
        MESSAGE["content"][2] | {"input": {}},
        *(("input_json_delta", "partial_json", piece) for piece in ('{"city": ', '"Rome"}')),
    ),
    {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use", "stop_sequence": None},
        "usage": MESSAGE["usage"],
    },
    {"type": "message_stop"},
]


def as_the_client_sees(chunks):
    state = ChatCompletionStreamState()
    for each in chunks:
        state.handle_chunk(openai.types.chat.ChatCompletionChunk.construct(**each))
    snapshot = state.current_completion_snapshot
    return [
        (
            choice.message.content or None,
            getattr(choice.message, "reasoning", None),
            [
                (c.id, c.function.name, c.function.arguments)
                for c in choice.message.tool_calls or ()
            ],
            choice.logprobs and [row.token for row in choice.logprobs.content],
            choice.finish_reason,
        )
        for choice in snapshot.choices
    ], snapshot.usage


def test_a_streamed_chat_answers_one_that_is_not_streamed_with_nothing_lost(cached):
    cached.pod.set(script={"events": sse(*CHAT_CHUNKS, "[DONE]")})
    body = question()
    last = CHAT_CHUNKS[-2] | {"system_fingerprint": "vllm-1"}  # as the engine ends without usage
    assert stream_data(cached.ask(body | {"stream": True})) == [*CHAT_CHUNKS[:-2], last]
    assert stream_data(cached.ask(body | {"stream": True}))[-1]["system_fingerprint"] == "vllm-1"
    reply = cached.ask(body)
    assert is_hit(reply)
    assert reply.json() == CHAT_WHOLE


def test_a_whole_chat_answers_one_that_is_streamed_with_nothing_lost(cached):
    cached.pod.set(script={"whole": CHAT_WHOLE})
    body = question()
    cached.ask(body)
    reply = cached.ask(body | WITH_USAGE)
    assert is_hit(reply)
    assert reply.headers["content-type"].startswith("text/event-stream")
    assert reply.text.endswith("data: [DONE]\n\n")
    assert as_the_client_sees(stream_data(reply)) == as_the_client_sees(CHAT_CHUNKS)


@pytest.mark.parametrize("path", [CHAT, "/v1/completions"])
def test_usage_goes_to_those_who_ask_for_it(cached, path):
    body = question(path=path)
    first, again = (cached.ask(body | {"stream": True}, path) for _ in range(2))
    assert is_hit(again)
    assert not any("usage" in each for each in stream_data(first) + stream_data(again))
    counted = stream_data(cached.ask(body | WITH_USAGE, path))[-1]
    assert counted["choices"] == []
    assert counted["usage"]["completion_tokens"] > 0
    assert counted["usage"] == cached.ask(body, path).json()["usage"]


def test_a_streamed_completion_is_stored_as_the_engine_gives_it_whole(cached):
    body = question(path="/v1/completions")
    cached.ask(body | {"stream": True}, "/v1/completions")
    hit = cached.ask(body, "/v1/completions")
    direct = cached.pod.http.post("/v1/completions", json=body).json()
    assert is_hit(hit)
    assert hit.json() | {"id": 0, "created": 0} == direct | {"id": 0, "created": 0}


def test_messages_keep_their_thinking_and_tool_use_both_ways(cached):
    cached.pod.set(script={"whole": MESSAGE, "events": sse(*MESSAGE_EVENTS)})
    streamed_first = question()
    assert stream_data(cached.ask(streamed_first | {"stream": True}, "/v1/messages")) == (
        MESSAGE_EVENTS
    )
    reply = cached.ask(streamed_first, "/v1/messages")
    assert is_hit(reply)
    assert reply.json() == MESSAGE

    whole_first = question()
    cached.ask(whole_first, "/v1/messages")
    client = anthropic.Anthropic(base_url=cached.router.url, api_key=KEYS["acme"], max_retries=0)
    extra = {"temperature": whole_first.pop("temperature")}
    with client.messages.stream(model="support-bot", extra_body=extra, **whole_first) as stream:
        assert "hit" in status(stream.response)
        seen = stream.get_final_message().model_dump(exclude_none=True)
    assert seen | {"stop_sequence": None} == MESSAGE


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(["content", "reasoning"]), st.text(min_size=1))))
def test_any_text_survives_being_gathered_and_streamed_again(pieces):
    chunks = [
        chunk(0, {"role": "assistant", "content": ""}),
        *(chunk(0, dict([p])) for p in pieces),
    ]
    chunks.append(chunk(0, {}, finish_reason="stop"))
    fold = form.OpenAiFold()
    for each in chunks:
        fold.add(json.dumps(each).encode())
    events = form.events(fold.whole(), Manner(streamed=True)).split(b"\n\n")[:-2]
    again = [json.loads(event.removeprefix(b"data: ")) for event in events]
    assert as_the_client_sees(again) == as_the_client_sees(chunks)


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 400},
        {"status": 500},
        {"script": {"whole": CHAT_WHOLE | {"choices": [{"index": 0, "finish_reason": None}]}}},
        {"script": {"whole": CHAT_WHOLE | {"choices": [{"index": 0, "finish_reason": "abort"}]}}},
        {"script": {"whole": {"choices": 1}}},
        {"cut_after_events": 2},
        {"script": {"events": sse(*CHAT_CHUNKS[:-2], "[DONE]")}},  # one choice of two is finished
        {"script": {"events": sse(*CHAT_CHUNKS, {"error": {"message": "Late."}}, "[DONE]")}},
    ],
)
def test_a_failed_or_unfinished_answer_is_not_stored(cached, fault):
    cached.pod.set(**fault)
    body = question(stream="cut_after_events" in fault or "events" in fault.get("script", ()))
    first = cached.ask(body)
    assert "stored" not in status(first)
    assert ('"error"' in first.text) >= ("cut_after_events" in fault)
    cached.pod.reset()
    assert [is_hit(cached.ask(body)) for _ in range(2)] == [False, True]


@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_above_the_limit_is_served_and_not_stored(cached, stream):
    text = fresh_text(6000)
    cached.set(max_entry_bytes=1000)
    cached.pod.set(text=text)
    body = question(max_tokens=5000, stream=stream)
    replies = [cached.ask(body) for _ in range(2)]
    assert [(is_hit(reply), chat_text(reply)) for reply in replies] == [(False, text)] * 2
    assert not stream or all("usage" not in each for each in stream_data(replies[0]))
