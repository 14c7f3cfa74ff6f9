"""An OpenAI Responses request as the chat that vLLM makes of it."""

from typing import Any

from router.prompts.chat import Message, NameFirstCall


def as_chat(body: dict[str, Any]) -> dict[str, Any]:
    items = body["input"]
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    if items[-1].get("status") in ("in_progress", "incomplete"):
        raise ValueError("The engine may continue the last item.")
    messages: list[Message] = []
    if instructions := body.get("instructions"):
        messages.append({"role": "system", "content": instructions})
    for item in items:
        _append(messages, item)
    tools = body.get("tools")
    if tools and any(tool["type"] != "function" for tool in tools):
        raise ValueError("The engine rewrites other kinds of tools.")
    return {
        "messages": messages,
        "tools": [{"function": tool} for tool in tools] if tools else None,
        "reasoning_effort": (body.get("reasoning") or {}).get("effort"),
        "chat_template_kwargs": body.get("chat_template_kwargs"),
        "add_special_tokens": True,  # on this route the engine adds them to the template's own
    }


def _append(messages: list[Message], item: Message) -> None:
    match item.get("type", "message"):
        case "function_call":
            function = {"name": item["name"], "arguments": item["arguments"]}
            calls = _assistant(messages, without=None).setdefault("tool_calls", [])
            calls.append(NameFirstCall(id=item["call_id"], function=function))
        case "function_call_output":
            result = {"role": "tool", "content": item["output"], "tool_call_id": item["call_id"]}
            messages.append(result)
        case "reasoning":
            texts = item.get("content") or item["summary"]
            _assistant(messages, "reasoning")["reasoning"] = texts[0]["text"] if texts else ""
        case "message" if item["role"] == "assistant":
            content = item["content"]
            text = content if isinstance(content, str) else content[0]["text"]
            _assistant(messages, "content")["content"] = text
        case "message":
            messages.append(item)
        case other:
            raise ValueError(f"An item of type {other} is not understood.")


def _assistant(messages: list[Message], without: str | None) -> Message:
    """An assistant's items in a row make one message, until a field would be set twice."""
    if not messages or messages[-1]["role"] != "assistant" or without in messages[-1]:
        messages.append({"role": "assistant"})
    return messages[-1]
