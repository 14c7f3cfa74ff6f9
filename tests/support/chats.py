"""Requests that the engine reshapes before it renders them, for each route."""

ODD_TEXT = "naïve 你好，世界 🙂 <b>&'\"\\ 1234567\n\n\t  the end  "
SCHEMA = {
    "required": ["city"],
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": "Such as 杭州 or <Köln>, but don't guess"},
        "days": {"minimum": 0.5, "default": None, "enum": [1, True]},
    },
}
ARGUMENTS = '{"days": 2.0, "city": "杭州", "exact": true}'
TOOLS = [
    {
        "function": {"parameters": SCHEMA, "strict": True, "name": "weather", "unknown": 1},
        "type": "function",
    },
    {"type": "function", "function": {"name": "now", "description": ODD_TEXT}},
]


def _say(role, content, **fields):
    return {"content": content, "role": role, **fields}


def _text(*texts, kind="text"):
    return [{"type": kind, "text": text} for text in texts]


def _call(number, arguments):
    function = {"name": "weather", "arguments": arguments}
    return {"type": "function", "id": f"call-{number}", "function": function}


_HELLO = [_say("user", "Hello")]

CHATS = {
    "non-ASCII text": {"messages": [_say("system", ODD_TEXT), _say("user", ODD_TEXT)]},
    "special tokens in text": {"messages": [_say("user", "<|turn|>a<|im_start|><|end|> <|tu")]},
    "content as parts": {"messages": [_say("user", _text("one", "", " two "), name="ann")]},
    "empty content": {"messages": [_say("user", ""), _say("assistant", None), *_HELLO]},
    "a developer first": {"messages": [_say("developer", "Be brief."), *_HELLO]},
    "a developer later": {
        "messages": [_say("system", _text("a", "b")), *_HELLO, _say("developer", "c"), *_HELLO]
    },
    "a billing line": {
        "messages": [_say("system", "x-anthropic-billing-header: 1\nBe brief."), *_HELLO]
    },
    "tools": {"messages": _HELLO, "tools": TOOLS},
    "tools that may not be called": {"messages": _HELLO, "tools": TOOLS, "tool_choice": "none"},
    "tool results": {
        "tools": TOOLS,
        "messages": [
            *_HELLO,
            _say("assistant", None, tool_calls=[_call(1, ARGUMENTS), _call(2, ""), _call(3, "{")]),
            _say("tool", ODD_TEXT, tool_call_id="call-1"),
            _say("tool", _text("one", "two"), tool_call_id="call-2"),
            _say("assistant", "Sunny.", tool_calls=[]),
            *_HELLO,
        ],
    },
    "reasoning": {
        "messages": [
            *_HELLO,
            _say("assistant", "a", reasoning="earlier"),
            *_HELLO,
            _say("assistant", "b", reasoning_content=" later ", tool_calls=[_call(1, "[1]")]),
            _say("tool", "c", tool_call_id="call-1"),
        ]
    },
    "template options": {
        "messages": _HELLO,
        "tools": TOOLS,
        "chat_template_kwargs": {"enable_thinking": False, "roomy": True, "unused": 1},
    },
    "no reasoning effort": {"messages": _HELLO, "reasoning_effort": "none"},
    "an effort against an option": {
        "messages": _HELLO,
        "reasoning_effort": "high",
        "chat_template_kwargs": {"enable_thinking": False, "add_generation_prompt": False},
    },
    "documents": {"messages": _HELLO, "documents": [{"title": "One", "text": ODD_TEXT}]},
    "no generation prompt": {"messages": _HELLO, "add_generation_prompt": False},
    "added special tokens": {"messages": _HELLO, "add_special_tokens": True},
    "a message to continue": {
        "messages": [*_HELLO, _say("assistant", "It is ")],
        "add_generation_prompt": False,
        "continue_final_message": True,
    },
}

COMPLETIONS = {
    "text": {"prompt": ODD_TEXT},
    "no special tokens": {"prompt": ODD_TEXT, "add_special_tokens": False},
    "a list of one": {"prompt": [ODD_TEXT]},
    "tokens": {"prompt": [5, 6, 7]},
}

_ANTHROPIC_TOOLS = [
    {"name": "weather", "input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}},
    {"name": "now", "description": ODD_TEXT, "input_schema": {"properties": {}}},
]

MESSAGES = {
    "a system string": {"system": ODD_TEXT, "messages": _HELLO},
    "system blocks": {
        "system": _text("x-anthropic-billing-header: 1", "One.", "Two."),
        "messages": [_say("user", _text("a", "", "b"))],
    },
    "a later system message": {
        "system": "One.",
        "messages": [*_HELLO, _say("system", "Two."), *_HELLO],
    },
    "tool results": {
        "tools": _ANTHROPIC_TOOLS,
        "messages": [
            *_HELLO,
            _say(
                "assistant",
                [
                    {"type": "thinking", "thinking": "Ask.", "signature": "s"},
                    *_text("One moment."),
                    {"type": "tool_use", "id": "1", "name": "weather", "input": {"city": "杭州"}},
                    {"type": "tool_use", "id": "2", "name": "now", "input": {}},
                ],
            ),
            _say("user", [{"type": "tool_result", "tool_use_id": "1", "content": ODD_TEXT}]),
            _say("user", [{"type": "tool_result", "tool_use_id": "2", "content": _text("a", "b")}]),
        ],
    },
    "text beside a result": {
        "messages": [_say("user", [*_text("And?"), {"type": "tool_result", "tool_use_id": "1"}])]
    },
    "thinking off": {"messages": _HELLO, "thinking": {"type": "disabled"}},
    "an effort": {"messages": _HELLO, "output_config": {"effort": "low"}},
}

_ANSWER = [{"type": "output_text", "text": "Sunny.", "annotations": []}]

RESPONSES = {
    "a string": {"input": ODD_TEXT, "instructions": "Be brief."},
    "items": {
        "input": [
            _say("developer", "Be brief."),
            _say("user", _text("a", "b", kind="input_text"), type="message"),
            _say("assistant", _ANSWER, type="message", id="m", status="completed"),
            *_HELLO,
            _say("assistant", "Hi."),
            *_HELLO,
        ],
        "reasoning": {"effort": "low"},
    },
    "tool results": {
        "tools": [{"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False}],
        "input": [
            *_HELLO,
            {"type": "reasoning", "id": "r", "summary": _text("Ask.", kind="summary_text")},
            {"type": "function_call", "call_id": "1", "name": "weather", "arguments": ARGUMENTS},
            {"type": "function_call", "call_id": "2", "name": "weather", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "1", "output": ODD_TEXT},
        ],
    },
}
