"""Stands before Django, so that no client can hold one of the web server's few threads for long.

Granian reads and writes on those threads with no deadline, and Django would spool an upload of any
size to disk before it asks who sent it.
"""

import contextlib
import io
import json
import queue
import threading
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.http import StreamingHttpResponse

from deployments.units import MIB

BODY_SECONDS = 30
MOST_SLOW_BODIES = 2
_PROMPT_SECONDS = 0.5  # a body that takes longer is a slow one


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Gate:
    def __init__(self, application: WSGIApplication) -> None:
        self._application = application
        self._slow_bodies = threading.Semaphore(MOST_SLOW_BODIES)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ.get("CONTENT_LENGTH") or "HTTP_TRANSFER_ENCODING" in environ:
            try:
                body = self._receive(environ)
            except _Refusal as refusal:
                return _refuse(refusal, environ, start_response)
            environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        reply: Any = self._application(environ, start_response)
        if isinstance(reply, list | StreamingHttpResponse):  # streams are bounded by seats
            return reply
        with contextlib.closing(reply):
            return list(reply)  # which Granian sends without this thread

    def _receive(self, environ: WSGIEnvironment) -> bytes:
        most = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if int(environ.get("CONTENT_LENGTH") or 0) <= most:
            body = self._read(environ["wsgi.input"], most + 1)
            if len(body) <= most:
                return body
        raise _Refusal(HTTPStatus.CONTENT_TOO_LARGE, f"A body may have {most / MIB:g} MiB.")

    def _read(self, stream: Any, size: int) -> bytes:
        arrival: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        cancel = stream._read_cb(size, arrival.put)  # the only read that can be given up
        with contextlib.suppress(queue.Empty):
            return arrival.get(timeout=_PROMPT_SECONDS)
        if self._slow_bodies.acquire(blocking=False):
            try:
                return arrival.get(timeout=BODY_SECONDS)
            except queue.Empty:
                problem = f"The body did not arrive within {BODY_SECONDS} s."
            finally:
                self._slow_bodies.release()
        else:
            problem = "The body is slow to arrive, and so are others. Try again."
        cancel()
        raise _Refusal(HTTPStatus.REQUEST_TIMEOUT, problem)


def _refuse(refusal: _Refusal, environ: WSGIEnvironment, start: StartResponse) -> list[bytes]:
    text, kind = str(refusal), "text/plain; charset=utf-8"
    if environ["PATH_INFO"].startswith("/api/"):
        text, kind = json.dumps({"detail": text}), "application/json"
    status = f"{refusal.status.value} {refusal.status.phrase}"
    start(status, [("Content-Type", kind), ("Connection", "close")])
    return [text.encode()]
