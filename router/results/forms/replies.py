"""What the cache needs to know of a reply, whichever route it is from."""

import msgspec

from router.http.exchange import JSON, Exchange, Headers
from router.results.forms import anthropic, openai
from router.results.forms.manner import Fold, Manner, Reply
from router.routes import Route

# What a reply of a shape that we do not know raises on its way. It is passed on, and not stored.
UNREADABLE = (AttributeError, LookupError, RecursionError, TypeError, ValueError)

_STREAM = [("content-type", "text/event-stream; charset=utf-8"), ("cache-control", "no-cache")]
_PROMPT_COUNTS = (
    "prompt_tokens",
    *("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
)


def new_fold(route: Route) -> Fold:
    return anthropic.AnthropicFold() if route.form == "messages" else openai.OpenAiFold()


def is_finished(route: Route, reply: Reply) -> bool:
    if route.pools:
        return "error" not in reply
    return anthropic.is_finished(reply) if route.form == "messages" else openai.is_finished(reply)


def token_counts(reply: Reply) -> tuple[int, int]:
    """Of the prompt, and of the answer."""
    usage = reply.get("usage") or {}
    prompt = sum(usage.get(name) or 0 for name in _PROMPT_COUNTS)
    return prompt, usage.get("completion_tokens") or usage.get("output_tokens") or 0


def send_whole(
    exchange: Exchange, route: Route, manner: Manner, body: bytes, headers: Headers
) -> None:
    if manner.streamed:
        events = anthropic.events if route.form == "messages" else openai.events
        exchange.respond(200, _STREAM + headers, events(msgspec.json.decode(body), manner))
    else:
        exchange.respond(200, [JSON, *headers], body)
