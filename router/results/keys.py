"""Which requests have the same answer. A key has three layers: model, parameters and input."""

import hmac
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from router.results.prose import asks_for_editing, normalized
from router.routes import EMBEDDINGS_PATH, Route

KEY_BYTES = 16
_MOST_NORMALIZED_BYTES = 2**20  # more would keep other tenants from the worker threads

# Every other field is in the key, whether we know it or not.
IGNORED_FIELDS = frozenset(
    {"stream", "stream_options", "user", "metadata", "store"}
    | {"prompt_cache_key", "safety_identifier"}
)
_INPUT_FIELDS = ("messages", "system", "prompt", "input")
_ECHOING_FIELDS = ("echo", "prompt_logprobs", "return_token_ids", "return_prompt_text")
# What was said by the assistant or a tool is data.
_TYPED_ROLES = ("user", "system", "developer")

Body = dict[str, Any]

_sorted = msgspec.json.Encoder(order="sorted").encode


def is_sampled(route: Route, body: Body) -> bool:
    if route.pools:
        return False
    temperature, seed = body.get("temperature"), body.get("seed")
    # The engine takes -1 for no seed, and Anthropic's form has none.
    seeded = type(seed) is int and seed != -1 and route.form != "messages"
    return not (seeded or (type(temperature) in (int, float) and temperature == 0))


def needs_same_wording(body: Body) -> bool:
    """Whether the answer repeats the prompt, or corrects it."""
    if any(body.get(f) is not None and body[f] is not False for f in _ECHOING_FIELDS):
        return True
    typed = [each for each in _listed(body.get("messages")) if _at(each, "role") in _TYPED_ROLES]
    # Or an escaped line break would join the word after it.
    return asks_for_editing(msgspec.json.encode((body.get("system"), typed)).replace(b"\\n", b" "))


class Keys:
    """Keyed by the service's secret, so that a key does not let anyone guess at its prompt."""

    def __init__(self, secret: str, answers: str, *, normalizes: bool) -> None:
        self._normalizes = normalizes
        self._model = hmac.new(secret.encode(), _sorted((answers, normalizes)), "sha256")
        self.scope = self._model.digest()[:8]

    def of(self, tenant: str, route: Route, body: Body) -> bytes:
        return self.for_inputs(tenant, route, body)(
            {f: body[f] for f in _INPUT_FIELDS if f in body}
        )

    def for_inputs(self, tenant: str, route: Route, body: Body) -> Callable[[Body], bytes]:
        """Makes the keys of requests that differ from this one only in their input fields."""
        parameters = {
            field: int(value) if type(value) is float and value.is_integer() else value
            for field, value in body.items()
            if field not in IGNORED_FIELDS and field not in _INPUT_FIELDS
        }
        if body.get("prompt_logprobs") is not None:  # a stream has none
            parameters["stream"] = bool(body.get("stream"))
        digest = self._model.copy()
        digest.update(_sorted((tenant, route.path, parameters)))
        digest.update(msgspec.json.encode(list(_ordered_values(body))))
        is_prose = not route.pools or route.path == EMBEDDINGS_PATH
        normalizes = self._normalizes and is_prose and not needs_same_wording(body)

        def key(inputs: Body) -> bytes:
            whole = digest.copy()
            spelt = _sorted(inputs)
            if normalizes and len(spelt) <= _MOST_NORMALIZED_BYTES:
                spelt = _sorted(_normal_inputs(inputs))
            whole.update(spelt)
            return whole.digest()[:KEY_BYTES]

        return key


def _ordered_values(body: Body) -> Iterator[object]:
    """The values that the model is shown, or must follow, with their keys in the order given."""
    yield body.get("structured_outputs")
    yield body.get("documents")
    yield _at(body, "response_format", "json_schema", "schema")
    yield _at(body, "response_format", "structures")
    yield _at(body, "response_format", "format")
    yield _at(body, "output_config", "format", "schema")
    if type(options := body.get("chat_template_kwargs")) is dict:
        yield [options[name] for name in sorted(options)]
    for tool in _listed(body.get("tools")):
        yield _at(tool, "function", "parameters") or _at(tool, "input_schema")
    for message in _listed(body.get("messages")):
        if _at(message, "role") == "assistant":
            for part in _listed(message.get("content")):
                yield _at(part, "input")
            for call in _listed(message.get("tool_calls")):
                if type(arguments := _at(call, "function", "arguments")) is dict:
                    yield arguments


def _at(value: object, *path: str) -> object:
    for name in path:
        value = value.get(name) if type(value) is dict else None
    return value


def _listed(value: object) -> list[Any]:
    return value if type(value) is list else []


def _normal_inputs(inputs: Body) -> Body:
    normal = {field: _normal_content(value) for field, value in inputs.items()}
    if type(prompt := inputs.get("prompt")) is str:
        # The answer goes on from the prompt, so the space around it counts.
        before, _, after = prompt.partition(prompt.strip() or " ")
        normal["prompt"] = before, normal["prompt"], after
    if messages := _listed(inputs.get("messages")):
        normal["messages"] = [
            message | {"content": _normal_content(message.get("content"))}
            if _at(message, "role") in _TYPED_ROLES
            else message
            for message in messages
        ]
    return normal


def _normal_content(content: object) -> object:
    if type(content) is str:
        return normalized(content)
    if type(content) is list:
        return [
            part | {"text": normalized(part["text"])}
            if _at(part, "type") == "text" and type(part.get("text")) is str
            else part
            for part in content
        ]
    return content
