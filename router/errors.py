"""The router's own errors, in the form that each kind of client expects."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

_KINDS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    405: "invalid_request_error",
    408: "timeout_error",
    413: "request_too_large",
    429: "rate_limit_error",
    431: "request_too_large",
    504: "timeout_error",
}


class Refusal(Exception):
    def __init__(self, status: int, message: str, retry_seconds: int = 1) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.retry_seconds = retry_seconds
        self.kind = _KINDS.get(status, "api_error")


@dataclass(frozen=True)
class Dialect:
    error: Callable[[Refusal], dict[str, object]]
    error_event_name: bytes
    last_event: re.Pattern[bytes]  # a stream that ends on any other was cut short

    def error_body(self, refusal: Refusal) -> bytes:
        return msgspec.json.encode(self.error(refusal))

    def error_event(self, refusal: Refusal) -> bytes:
        return b"%sdata: %s\n\n" % (self.error_event_name, self.error_body(refusal))


def _openai_error(refusal: Refusal) -> dict[str, object]:
    return {
        "error": {
            "message": refusal.message,
            "type": refusal.kind,
            "param": None,
            "code": refusal.status,
        }
    }


def _responses_error(refusal: Refusal) -> dict[str, object]:
    # The event has its fields at the top, while OpenAI's clients raise only on an `error` key.
    event = {"type": "error", "code": refusal.kind, "message": refusal.message, "param": None}
    return _openai_error(refusal) | event


def _anthropic_error(refusal: Refusal) -> dict[str, object]:
    return {"type": "error", "error": {"type": refusal.kind, "message": refusal.message}}


_NAMED = b"event: error\n"

OPENAI = Dialect(_openai_error, b"", re.compile(rb"data: \[DONE\]"))
ANTHROPIC = Dialect(_anthropic_error, _NAMED, re.compile(rb"event: (message_stop|error)\n"))
RESPONSES = Dialect(
    _responses_error,
    _NAMED,
    re.compile(rb"event: (response\.(completed|incomplete|failed)|error)\n"),
)


def dialect_of(path: str) -> Dialect:
    """For a request that was never matched to a route."""
    return ANTHROPIC if path.startswith("/v1/messages") else OPENAI
