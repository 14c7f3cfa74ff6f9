"""Gets one request answered, trying again where that can help."""

import asyncio
import contextlib
import email.utils
import random
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import httpx2
import msgspec

from console.batch import BatchError
from console.batch.source import Request

_CONNECT_SECONDS = 10
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 0.5, 30
_NOTICE_SECONDS = 10
_QUOTED_CHARACTERS = 300
_CHECK_KEY, _CHECK_URL = "Check the key.", "Check the URL, and the request's model."
# Every other request would get the same answer.
_ADVICE = {401: _CHECK_KEY, 403: _CHECK_KEY, 404: _CHECK_URL, 405: _CHECK_URL}
_UNAVAILABLE = (429, 503)
_UNREACHABLE = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


@dataclass(frozen=True)
class Result:
    line: bytes  # of the output file
    problem: str = ""  # none if it was answered
    may_pass: bool = False


class Endpoint:
    def __init__(
        self, base_url: str, key: str, retries: int, timeout: float, say: Callable[[str], None]
    ) -> None:
        self.base_url, self._key = base_url, key
        self._retries, self._timeout, self._say = retries, timeout, say
        self._tls = httpx2.create_ssl_context()
        self._has_answered = False
        self._paused_until = self._quiet_until = 0.0

    def connection(self) -> httpx2.AsyncClient:
        """One for each worker, since a shared pool slows down as it grows."""
        return httpx2.AsyncClient(
            base_url=self.base_url,
            headers={"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"},
            timeout=httpx2.Timeout(self._timeout, connect=_CONNECT_SECONDS),
            verify=self._tls,
        )

    async def send(self, connection: httpx2.AsyncClient, request: Request) -> Result:
        """Raises BatchError when the fault is one that the other requests would meet too."""
        retries_left, backoff = self._retries, _FIRST_BACKOFF_SECONDS
        while True:
            reply = await self._try(connection, request)
            result = _result(request, reply)
            if not result.may_pass:
                return result
            status = reply.status_code if isinstance(reply, httpx2.Response) else None
            asked = _retry_after(reply) if isinstance(reply, httpx2.Response) else None
            is_unreachable = isinstance(reply, _UNREACHABLE)
            if is_unreachable and not self._has_answered:
                raise BatchError(f"Cannot reach {self.base_url}: {result.problem}")
            # Being told when to come back is a rate limit at work, and no failure.
            if status != 429 or asked is None:
                retries_left -= 1
            if retries_left < 0:
                if is_unreachable or status in _UNAVAILABLE:
                    raise BatchError(f"{self.base_url} stays unavailable: {result.problem}")
                return result
            wait = asked or backoff * random.uniform(1, 1.25)
            backoff = min(2 * backoff, _LONGEST_BACKOFF_SECONDS)
            self._pause(wait, result.problem, everyone=bool(asked))
            await asyncio.sleep(wait)

    async def _try(
        self, connection: httpx2.AsyncClient, request: Request
    ) -> httpx2.Response | httpx2.RequestError:
        while (pause := self._paused_until - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(pause)
        path = request.url.removeprefix("/v1")
        try:
            reply = await connection.post(path, content=bytes(request.body))
        except httpx2.RequestError as error:
            return error
        self._has_answered = True
        return reply

    def _pause(self, seconds: float, problem: str, *, everyone: bool) -> None:
        now = time.monotonic()
        if everyone:
            self._paused_until = max(self._paused_until, now + seconds)
        if now >= self._quiet_until:
            self._quiet_until = now + _NOTICE_SECONDS
            self._say(f"Trying again in {seconds:,.1f} s: {problem}")


def _result(request: Request, reply: httpx2.Response | httpx2.RequestError) -> Result:
    if isinstance(reply, httpx2.RequestError):
        code = "timeout" if isinstance(reply, httpx2.TimeoutException) else "connection_error"
        message = str(reply) or type(reply).__name__
        line = _line(request, error={"code": code, "message": message})
        return Result(line, message, may_pass=True)
    status = reply.status_code
    try:
        body = msgspec.json.decode(reply.content, type=dict[str, Any])
    except ValueError, msgspec.DecodeError:
        if reply.is_success:
            raise BatchError(f"{reply.url} does not answer in JSON. Check the URL.") from None
        body = {"error": {"message": reply.text or reply.reason_phrase}}
    request_id = reply.headers.get("x-request-id") or body.get("id") or ""
    line = _line(request, response={"status_code": status, "request_id": request_id, "body": body})
    if reply.is_success:
        return Result(line)
    problem = f"{status} {_message(body)}"
    if status in _ADVICE or status < 400:
        advice = _ADVICE.get(status, _CHECK_URL)
        raise BatchError(f"Request {request.custom_id!r} got {problem}\n{advice}")
    return Result(line, problem, may_pass=status >= 500 or status in (408, 409, 429))


def _line(request: Request, response: object = None, error: object = None) -> bytes:
    named = {"id": f"batch_req_{uuid.uuid4().hex}", "custom_id": request.custom_id}
    return msgspec.json.encode({**named, "response": response, "error": error})


def _message(body: dict[str, Any]) -> str:
    error = body.get("error", body)
    message = str(error.get("message", error) if isinstance(error, dict) else error)
    return "".join(each if each.isprintable() else " " for each in message[:_QUOTED_CHARACTERS])


def _retry_after(reply: httpx2.Response) -> float | None:
    given = reply.headers.get("retry-after", "")
    if given.replace(".", "", 1).isdecimal():
        return float(given)
    with contextlib.suppress(ValueError):
        return max(0.0, email.utils.parsedate_to_datetime(given).timestamp() - time.time())
    return None
