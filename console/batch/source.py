"""Reads an OpenAI batch file. A body stays on disk until its turn comes."""

import codecs
import hashlib
import os
from dataclasses import dataclass
from typing import Annotated, Any, BinaryIO

import msgspec

from console.batch import BatchError
from console.batch.order import prefix_key

_PROMPT_FIELDS = {
    "/v1/chat/completions": "messages",
    "/v1/completions": "prompt",
    "/v1/responses": "input",
    "/v1/embeddings": "input",
    "/v1/messages": "messages",
}
_BARE_CR = "its lines end in CR alone. Save it with LF or CRLF"
_SHOWN_FAULTS = 10
_EXAMPLE = '{"custom_id": "1", "method": "POST", "url": "/v1/chat/completions", "body": {…}}'


class Request(msgspec.Struct, frozen=True):
    custom_id: Annotated[str, msgspec.Meta(min_length=1)]
    method: str
    url: str
    body: msgspec.Raw


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    offset: int
    size: int
    digest: bytes  # names its result, so that an edited line is a new request
    prefix: bytes


class Source:
    def __init__(self, file: BinaryIO) -> None:
        """Checks every line."""
        self._file = file
        if not file.seekable():
            raise BatchError(f"{file.name} is a pipe. Save the requests to a file first.")
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise BatchError(f"{file.name} is in UTF-16. Save it as UTF-8.")
        file.seek(0)
        self.lines = self._scan()
        if not self.lines:
            raise BatchError(f"{file.name} has no requests. Each line is one, as in\n{_EXAMPLE}")
        self.digest = _digest(b"".join(line.digest for line in self.lines))

    def request(self, line: Line) -> Request:
        text = _trimmed(os.pread(self._file.fileno(), line.size, line.offset))
        if _digest(text) != line.digest:
            raise BatchError(f"{self._file.name} was changed while it was being sent.")
        return msgspec.json.decode(text, type=Request)

    def _scan(self) -> list[Line]:
        lines: list[Line] = []
        faults: list[str] = []
        numbers: dict[str, int] = {}
        offset = 0
        for number, raw in enumerate(self._file, 1):
            if (text := _trimmed(raw)) and not text.startswith((b"#", b"//")):
                try:
                    custom_id, prefix = _check(text)
                    if (first := numbers.setdefault(custom_id, number)) != number:
                        raise ValueError(f"custom_id {custom_id!r} is also on line {first}")
                    lines.append(Line(number, offset, len(raw), _digest(text), prefix))
                except (ValueError, msgspec.DecodeError, RecursionError) as fault:
                    cause = _BARE_CR if b"}\r{" in text else _worded(fault)
                    faults.append(f"{self._file.name}, line {number}: {cause}.")
            offset += len(raw)
        if faults:
            more = len(faults) - _SHOWN_FAULTS
            told = [*faults[:_SHOWN_FAULTS], *([f"… and {more:,} more."] if more > 0 else [])]
            advice = f"Nothing was sent. Each line must be one request, as in\n{_EXAMPLE}"
            raise BatchError("\n".join([*told, advice]))
        return lines


def _check(text: bytes) -> tuple[str, bytes]:
    """A line's custom_id and its place in the order."""
    request = msgspec.json.decode(text.decode(), type=Request)
    if request.method.upper() != "POST":
        raise ValueError(f"method is {request.method!r}, and must be POST")
    if not (field := _PROMPT_FIELDS.get(request.url)):
        raise ValueError(f"url is {request.url!r}, and must be one of {', '.join(_PROMPT_FIELDS)}")
    body: Any = msgspec.json.decode(request.body)
    if not isinstance(body, dict) or body.get(field) is None:
        raise ValueError(f"body must be an object, and for {request.url} it must have {field}")
    if body.get("stream"):
        raise ValueError("a batch cannot stream, so take stream out of the body")
    return request.custom_id, prefix_key(body)


def _worded(fault: Exception) -> str:
    match fault:
        case UnicodeDecodeError():
            return f"byte {fault.start + 1} is not UTF-8, so save the file as UTF-8"
        case RecursionError():
            return "it is nested too deeply"
    return str(fault).replace("Input data was truncated", "the line ends before its JSON does")


def _trimmed(raw: bytes) -> bytes:
    # On any line, since files get joined.
    return raw.removeprefix(codecs.BOM_UTF8).strip()


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
