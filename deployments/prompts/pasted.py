"""Makes request bodies of what people paste: JSON, a curl command, a batch line or plain text."""

import ast
import json
import re
from dataclasses import dataclass
from typing import Any

import msgspec

MOST_CHARACTERS = 500_000
CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"
MESSAGES, RESPONSES = "/v1/messages", "/v1/responses"

_PATHS = {"messages": CHAT, "prompt": COMPLETIONS, "input": RESPONSES}
_ANTHROPIC_PARTS = ("tool_use", "tool_result", "image")
_FENCED = re.compile(r"```\w*+\s(.*)```", re.DOTALL)
# Narrow, since a prompt may well begin with "[12:00]" or "{name}".
_LIKE_JSON = re.compile(r"""\[?\s*+\{\s*+(["'“”}]|\w++\s*+:)""")
_ENCODED_TWICE = re.compile(r'"\{(\s|\\n)*+\\"')
_SHELL_PIECE = r"""\$'(?:[^'\\]|\\.)*+'|'[^']*+'|"(?:[^"\\]|\\.)*+"|\\."""
_CURL_BODY = re.compile(
    rf"\s(?:-d|--json|--data(?:-raw|-binary)?)[ =]*+((?:{_SHELL_PIECE})++)", re.DOTALL
)


@dataclass(frozen=True)
class Request:
    path: str
    body: dict[str, Any]

    def as_json(self) -> str:
        # A pasted request often names another provider's model.
        fields = {name: value for name, value in self.body.items() if name != "model"}
        return msgspec.json.encode(fields).decode()


def read(given: object) -> Request | str:
    """Plain text comes back as it is. Raises ValueError with a message for the user."""
    try:
        document = _document(given) if isinstance(given, str) else given
        if isinstance(document, str):
            document.encode()  # fails on half of a surrogate pair
            return document
        request = _request(document)
        _check_length(request.as_json())
    except RecursionError, MemoryError:
        raise ValueError("This is nested too deeply.") from None
    except TypeError, UnicodeError:
        raise ValueError("This holds a value that JSON cannot carry.") from None
    return request


def of_text(text: str, path: str) -> Request:
    if path == COMPLETIONS:
        return Request(path, {"prompt": text})
    if path == RESPONSES:
        return Request(path, {"input": text})
    return Request(path, {"messages": [{"role": "user", "content": text}]})


def _check_length(text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise ValueError(
            f"This has {len(text):,} characters, and the most is {MOST_CHARACTERS:,}. "
            "Leave out images, or the end of the prompt."
        )


def _document(pasted: str) -> object:
    _check_length(pasted)
    pasted = pasted.removeprefix("\ufeff")
    if not (text := pasted.strip()):
        raise ValueError("Paste a request, or the text of a prompt.")
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    if re.match(r"(\$ )?curl\s", text) and re.search(r"\s-", text):
        return _parsed(_curl_body(text))
    if _ENCODED_TWICE.match(text):  # as logs have it
        return _parsed(str(_parsed(text)))
    return _parsed(text) if _LIKE_JSON.match(text) else pasted


def _parsed(text: str) -> object:
    text = text.rstrip(",;")
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        fault = f"Line {error.lineno}, column {error.colno} of the JSON: {error.msg}."
    try:
        return ast.literal_eval(text)  # as Python prints it
    except SyntaxError, ValueError, TypeError:
        raise ValueError(fault) from None


def _curl_body(command: str) -> str:
    # Not shlex, which takes quadratic time and does not know the $'…' that browsers copy.
    if not (word := _CURL_BODY.search(command)):
        raise ValueError("This curl command has no body in quotes after -d. Paste the body itself.")
    return "".join(map(_unquoted, re.findall(_SHELL_PIECE, word[1], re.DOTALL)))


def _unquoted(piece: str) -> str:
    match piece[0]:
        case "$":
            return piece[2:-1].encode("latin-1", "backslashreplace").decode("unicode_escape")
        case '"':
            return re.sub(r'\\(["\\$`])', r"\1", piece[1:-1])
        case "'":
            return piece[1:-1]
    return piece[1].strip("\n")


def _request(document: object) -> Request:
    match document:
        case {"body": dict(body)}:  # a line of a batch file
            return _request(body)
        case [{"role": _}, *_]:
            return _request({"messages": document})
        case dict():
            for field, path in _PATHS.items():
                if document.get(field):
                    is_anthropic = path == CHAT and _is_anthropic(document)
                    return Request(MESSAGES if is_anthropic else path, document)
    raise ValueError("This JSON is no request: it has no messages, prompt or input.")


def _is_anthropic(body: dict[str, Any]) -> bool:
    parts = (part for each in _objects(body["messages"]) for part in _objects(each.get("content")))
    return (
        "system" in body
        or any("input_schema" in tool for tool in _objects(body.get("tools")))
        or any(part.get("type") in _ANTHROPIC_PARTS for part in parts)
    )


def _objects(items: object) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
