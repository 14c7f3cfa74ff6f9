"""A chat's messages and tools, in the shape that vLLM hands them to a template."""

import json
from typing import Any

Message = dict[str, Any]

# Stands where the engine will put media, whose tokens the router cannot know.
MEDIA = "keepwarm:media:5f1c"
# The engine drops this line, which one client changes on every request.
BILLING_LINE = "x-anthropic-billing-header"

_TEXT_FIELDS = {
    "text": "text",
    "input_text": "text",
    "output_text": "text",
    "refusal": "refusal",
    "thinking": "thinking",
}
_PLAIN_ROLES = ("user", "assistant")


class NameFirstCall(dict[str, Any]):
    """A tool call that the engine built itself. In any other, it puts the arguments first."""


class Figure:
    """A float as Python spells it. MiniJinja would hand `tojson` 2.0 as 2, and print 1e-07 long."""

    def __init__(self, number: float) -> None:
        self.number = number

    def __bool__(self) -> bool:
        return bool(self.number)

    def __repr__(self) -> str:
        return repr(self.number)


def conversation(given: list[Message], as_parts: bool) -> tuple[list[Message], bool, bool]:
    """The messages, whether one is a developer's, and whether one holds media."""
    messages = []
    has_developer = has_media = False
    for message in given:
        role, content = message["role"], message.get("content")
        if type(content) is str and len(message) == 2 and role in _PLAIN_ROLES and not as_parts:
            messages.append({"role": role, "content": content})
            continue
        parts = _parts(content, is_system=role == "system")
        has_developer |= role == "developer"
        has_media |= any(part["text"] is MEDIA for part in parts)
        joined = role == "tool" or not as_parts
        content = "\n".join([p["text"] for p in parts if p["text"]]) if joined else parts
        messages.append({"role": role, "content": content} | _other_fields(message))
    return messages, has_developer, has_media


def fold_developers(messages: list[Message]) -> list[Message]:
    """For templates without that role: one system message, at the top."""
    instructions = [m for m in messages if m["role"] in ("system", "developer")]
    others = [m for m in messages if m["role"] not in ("system", "developer")]
    if len(instructions) == 1 and instructions[0] is messages[0]:
        kept = {name: value for name, value in messages[0].items() if name != "tools"}
        return [kept | {"role": "system"}, *others]
    texts = (
        content if isinstance(content, str) else "\n".join(part["text"] for part in content)
        for content in (message["content"] for message in instructions)
    )
    return [{"role": "system", "content": "\n\n".join(filter(None, texts))}, *others]


def tool_list(tools: list[Message] | None) -> list[Message] | None:
    return None if tools is None else [_tool(tool) for tool in tools]


def _tool(tool: Message) -> Message:
    deferred = _present(tool, "defer_loading")
    given = deferred | _present(tool["function"], *tool["function"])
    function = {name: given.get(name) for name in ("name", "description", "parameters")}
    function |= _present(given, "strict", "defer_loading")
    return {"type": "function", "function": function} | deferred


def _parts(content: Any, *, is_system: bool) -> list[Message]:
    parts = []
    for part in [content] if isinstance(content, str) else content or ():
        if isinstance(part, str):
            text = part
        elif field := _TEXT_FIELDS.get(part.get("type")):
            text = part[field]
        else:
            text = MEDIA
        if is_system and text.startswith(BILLING_LINE) and not (text := text.partition("\n")[2]):
            continue
        parts.append({"type": "text", "text": text})
    return parts


def _other_fields(message: Message) -> Message:
    role = message["role"]
    fields: Message = {}
    if role == "assistant":
        if calls := message.get("tool_calls"):
            fields["tool_calls"] = [_tool_call(call) for call in calls]
        reasoning = message.get("reasoning")
        if reasoning is None:
            reasoning = message.get("reasoning_content")
        if reasoning is not None:
            fields["reasoning"] = fields["reasoning_content"] = reasoning
    elif role == "tool":
        fields |= _present(message, "tool_call_id")
    fields |= _present(message, "name", "task")
    if role == "developer":
        fields["tools"] = message.get("tools")
    return fields


def _tool_call(call: Message) -> Message:
    arguments = call["function"].get("arguments")
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except ValueError:
            arguments = None
    function = {"name": call["function"]["name"]} if isinstance(call, NameFirstCall) else {}
    function["arguments"] = _spelt_as_given(arguments) if isinstance(arguments, dict) else {}
    function["name"] = call["function"]["name"]
    return {"id": call["id"], "function": function, "type": "function"}


def _spelt_as_given(arguments: Message) -> Message:
    """Only these values are written one by one, by templates that lay out a call themselves."""
    return {
        name: Figure(value) if type(value) is float else value for name, value in arguments.items()
    }


def _present(source: Message, *names: str) -> Message:
    return {name: source[name] for name in names if source.get(name) is not None}
