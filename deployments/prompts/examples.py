"""Pairs of requests that show what the inspector is for."""

import json
from typing import Any, NamedTuple

_POLICY = """You answer questions for a shop that sells outdoor clothing.
Be brief and polite, and say so when you do not know.

Returns: unworn goods may be returned within 30 days, with the receipt. The money goes back \
the way that it came, within five working days. Goods from a sale can only be exchanged.

Delivery: orders placed before noon leave the same day. Standard delivery takes three working \
days and is free above 50 euros. Express delivery takes one day and costs 9 euros.

Repairs: zips and seams are mended free of charge for two years. Other damage is mended at cost, \
and the customer gets a quote first. A repair takes about two weeks.

Care: wool is washed cold and dried flat. Down is tumbled dry on low heat. Waterproof shells \
must never be washed with softener, which blocks their membrane.

Never ask for a card number or a password. Pass complaints on to a person."""
_QUESTION, _ANSWER = "Can I return a jacket?", "Yes, within 30 days if it is unworn."


class Example(NamedTuple):
    title: str
    first: str
    second: str


def for_model(chats: bool) -> dict[str, Example]:
    early, late = (f"The time is 2026-03-02 {at}.\n{_POLICY}" for at in ("09:14:05", "09:15:41"))
    timestamp = "A timestamp at the top"
    if not chats:
        return {"timestamp": Example(timestamp, early, late)}
    tools = [
        _tool("find_order", "Finds an order and says where the parcel is.", "order"),
        _tool("check_stock", "Says which sizes of a product are in stock.", "product"),
    ]
    return {
        "timestamp": Example(timestamp, _chat(early), _chat(late)),
        "tools": Example(
            "Tools in another order", _chat(_POLICY, tools=tools), _chat(_POLICY, tools=tools[::-1])
        ),
        "turn": Example(
            "A chat's next turn", _chat(_POLICY), _chat(_POLICY, _ANSWER, "And if it was on sale?")
        ),
    }


def _chat(system: str, *later_turns: str, **fields: object) -> str:
    roles = ("system", "user", "assistant", "user")
    turns = zip(roles, (system, _QUESTION, *later_turns), strict=False)
    messages = [{"role": role, "content": text} for role, text in turns]
    return json.dumps({**fields, "messages": messages}, indent=2)


def _tool(name: str, description: str, argument: str) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {argument: {"type": "string"}}}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}
