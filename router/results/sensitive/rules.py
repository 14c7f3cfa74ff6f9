"""Applies a service's rules for sensitive data to whole replies and to prompts."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from router.results.config import Sensitive, compile_pattern
from router.results.sensitive.budget import Budget, OverBudgetError
from router.results.sensitive.json_text import Fields
from router.results.sensitive.search import Search

_VERSION = 1  # raise it when more is found, so that stored entries are searched again
_ROUNDS = 6

# The envelope is the protocols' own fields, in the protocols' own objects. All else may be text.
_OBJECTS = {
    *("choices", "message", "content", "tool_calls", "function", "function_call"),
    *("data", "results", "document"),
}
_ENVELOPE = {
    *("id", "model", "object", "created", "usage", "metrics", "system_fingerprint", "service_tier"),
    *("index", "role", "type", "finish_reason", "name", "tool_use_id", "signature"),
    *("score", "relevance_score", "probs", "num_classes"),
}
_STOP_REASONS = ("end_turn", "max_tokens", "stop_sequence", "tool_use")  # Anthropic's
_TOKENS = ("logprobs", "token_ids", "tokens", "routed_experts")  # how such fields' names end


class Rules:
    def __init__(self, declared: Sensitive) -> None:
        """Raises ValueError for a bad pattern."""
        self._kinds = frozenset(declared.kinds)
        self._patterns = [compile_pattern(pattern) for pattern in declared.patterns]
        self._names = frozenset(declared.fields)
        self._fields = Fields(self._names) if self._names else None
        rules = [sorted({*rule}) for rule in (declared.kinds, declared.patterns, declared.fields)]
        spelled = msgspec.json.encode([_VERSION, declared.action, rules])
        self.digest = hashlib.blake2b(spelled, digest_size=8).digest() if any(rules) else b""
        self.masks = any(rules) and declared.action == "mask"

    def found_in(self, text: str) -> bool:
        try:
            return bool(self.digest) and self._search(len(text)).masked(text) != text
        except OverBudgetError:
            return True

    def masked(self, reply: dict[str, Any]) -> dict[str, Any] | None:
        """None if the reply holds nothing declared. Raises OverBudgetError."""
        if not self.digest:
            return None
        try:
            return self._searched(reply)
        except RecursionError:
            raise OverBudgetError from None

    def _search(self, characters: int) -> Search:
        return Search(self._kinds, self._patterns, self._fields, Budget(characters))

    def _searched(self, reply: dict[str, Any]) -> dict[str, Any] | None:
        search = self._search(len(msgspec.json.encode(reply)))
        masked = _Copier(search.masked, self._names, keeps_tokens=True).copy(reply)
        if masked == reply:
            return None
        copier = _Copier(search.masked, self._names)
        for _ in range(_ROUNDS):
            before, masked = masked, copier.copy(masked)
            if masked == before:
                return masked
        raise OverBudgetError


@dataclass(frozen=True)
class _Copier:
    """Copies a reply, with each text passed through `mask`."""

    mask: Callable[[str], str]
    field_names: frozenset[str]
    keeps_tokens: bool = False  # those of the answer, unless one is itself declared

    def copy(self, reply: dict[str, Any]) -> dict[str, Any]:
        return {key: self._field(key, value, True) for key, value in reply.items()}

    def _field(self, key: str, value: Any, known: bool) -> Any:
        if value is None or (known and _is_envelope(key, value)):
            return value
        if key.endswith(_TOKENS) and not isinstance(value, int):
            if not self.keeps_tokens or key.startswith(("prompt", "routed_experts")):
                return None
            tokens = "\n".join(dict.fromkeys(_strings(value)))
            return value if self.mask(tokens) == tokens else None
        if known and key == "input" and isinstance(value, dict):
            return self._as_json(value)
        return self._value(value, known and key in _OBJECTS)

    def _value(self, value: Any, known: bool) -> Any:
        if isinstance(value, str):
            return self.mask(value)
        if isinstance(value, list):
            return [self._value(item, known) for item in value]
        if isinstance(value, dict):
            if known:
                return self.copy(value)
            if not self.field_names.isdisjoint(value):
                return self._as_json(value)
            return {self.mask(key): self._field(key, item, False) for key, item in value.items()}
        if type(value) is int and (masked := self.mask(str(value))) != str(value):
            return masked
        return value

    def _as_json(self, value: dict[str, Any]) -> Any:
        text = msgspec.json.encode(value).decode()
        return value if (masked := self.mask(text)) == text else msgspec.json.decode(masked)


def _is_envelope(key: str, value: Any) -> bool:
    if key == "stop_reason":  # or a stop string, which is text
        return isinstance(value, int) or value in _STOP_REASONS
    return key in _ENVELOPE


def _strings(value: Any) -> Iterator[str]:
    """Of log probabilities, whose alternatives were never part of the text."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict) and "token" in value:
        yield from _strings(list(value.values()))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from [key] if isinstance(item, float) else _strings(item)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
