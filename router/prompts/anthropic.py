"""An Anthropic Messages request as the chat that vLLM makes of it."""

from collections.abc import Iterator
from typing import Any

from router.prompts.chat import BILLING_LINE, Message

_IMAGE = {"type": "image_url"}


def as_chat(body: dict[str, Any], *, system_first: bool) -> dict[str, Any]:
    system = _system_text(body.get("system"), keep_billing=True)
    messages: list[Message] = []
    for message in body["messages"]:
        if message["role"] != "system":
            messages += _turn(message["role"], message["content"])
        elif system_first:
            system += _system_text(message["content"])
        elif text := _system_text(message["content"]):
            messages.append({"role": "system", "content": text})
    if system:
        messages.insert(0, {"role": "system", "content": system})

    effort = (body.get("output_config") or {}).get("effort")
    if (body.get("thinking") or {}).get("type") == "disabled":
        effort = "none"
    tools = body.get("tools")
    return {
        "messages": messages,
        "tools": None if tools is None else [_tool(tool) for tool in tools],
        "reasoning_effort": effort,
        "chat_template_kwargs": body.get("chat_template_kwargs"),
    }


def _system_text(content: Any, *, keep_billing: bool = False) -> str:
    """`keep_billing` leaves a plain string whole, for the rule for chats to trim."""
    if isinstance(content, str):
        return content if keep_billing or not content.startswith(BILLING_LINE) else ""
    if any(block["type"] != "text" for block in content or ()):
        raise ValueError("Such a block changes the list of tools.")
    return "".join(b["text"] for b in content or () if not b["text"].startswith(BILLING_LINE))


def _turn(role: str, content: Any) -> Iterator[Message]:
    """Tool results become messages of their own, ahead of the rest of the user's turn."""
    if isinstance(content, str):
        yield {"role": role, "content": content}
        return
    parts: list[Message] = []
    calls, thoughts = [], []
    for block in content:
        match block["type"]:
            case "text" if block["text"]:
                parts.append({"type": "text", "text": block["text"]})
            case "image":
                parts.append(_IMAGE)
            case "thinking":
                thoughts.append(block["thinking"])
            case "tool_use":
                function = {"name": block["name"], "arguments": block.get("input")}
                calls.append({"id": block["id"], "function": function})
            case "tool_result":
                yield from _tool_result(block)
    if parts or role != "user":
        reasoning = "".join(thoughts) if thoughts else None
        yield {"role": role, "content": parts, "tool_calls": calls, "reasoning": reasoning}


def _tool_result(block: Message) -> Iterator[Message]:
    content = block.get("content") or ""
    items = [{"type": "text", "text": content}] if isinstance(content, str) else content
    text = "\n".join(item["text"] for item in items if item["type"] == "text")
    yield {"role": "tool", "tool_call_id": block.get("tool_use_id") or "", "content": text}
    if any(item["type"] != "text" for item in items):
        yield {"role": "user", "content": [_IMAGE]}


def _tool(tool: Message) -> Message:
    schema = tool["input_schema"]
    parameters = schema if "type" in schema else schema | {"type": "object"}
    return {"function": tool | {"parameters": parameters}}
