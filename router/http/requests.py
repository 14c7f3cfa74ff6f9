"""Cuts what a client sends into requests."""

from collections import deque

import httptools

from router.errors import Refusal
from router.http.exchange import Exchange
from router.http.outlet import Outlet

MAX_HEAD_BYTES = 64 * 2**10
MAX_PIPELINED = 64

_LONG_HEAD = f"The request's headers are larger than {MAX_HEAD_BYTES // 2**10} KiB."


class Requests:
    """The `on_` methods are the parser's callbacks."""

    def __init__(self, outlet: Outlet, source: str) -> None:
        self.unanswered: deque[Exchange] = deque()
        self._outlet = outlet
        self._source = source
        self._url = b""
        self._fields: dict[bytes, bytes] = {}
        self._field_bytes = 0
        self._parser = httptools.HttpRequestParser(self)
        self._arriving: Exchange | None = None
        self._bytes_without_progress = 0  # of a head or trailer, which the parser is hoarding
        self._plain_head = b""
        self._stopped = False

    def feed(self, data: bytes) -> None:
        if self._stopped:
            return
        self._bytes_without_progress += len(data)
        again = b""
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._parser = httptools.HttpRequestParser(self)
            again = self._plain_head + data[upgrade.args[0] :]
        except httptools.HttpParserError as error:
            cause = error.__context__ or error
            invalid = Refusal(400, f"The request is not valid HTTP/1.1: {cause}.")
            self.reject(cause if isinstance(cause, Refusal) else invalid)
        else:
            if self._bytes_without_progress > MAX_HEAD_BYTES:
                self.reject(Refusal(431, _LONG_HEAD))
        if again:  # out here, a callback's Refusal stays its error's context
            self.feed(again)

    def reject(self, problem: Refusal) -> None:
        """Makes this the last answer. A request whose head was not read has no method."""
        if self._stopped:
            return
        exchange = self._arriving
        if not exchange:
            path = self._url.partition(b"?")[0].decode("latin-1")
            exchange = Exchange(
                self._outlet, self._source, "", path, {}, is_http_1_1=True, keep_alive=False
            )
            self.unanswered.append(exchange)
        exchange.end_request(problem)
        self.stop()

    def stop(self) -> None:
        """Whatever is fed from now on is dropped."""
        if not self._stopped:
            self._stopped, self._arriving = True, None
            del self._parser  # the two refer to each other

    def on_url(self, piece: bytes) -> None:
        self._url += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        self._field_bytes += len(name) + len(value)
        name, value = name.lower(), value.rstrip()
        # A proxy may add a line of its own, and the order says whose word counts.
        if name == b"x-forwarded-for" and name in self._fields:
            value = b"%b,%b" % (self._fields[name], value)
        self._fields[name] = value

    def on_headers_complete(self) -> None:
        parser, url, headers = self._parser, self._url, self._fields
        if len(url) + self._field_bytes > MAX_HEAD_BYTES:
            raise Refusal(431, _LONG_HEAD)
        if len(self.unanswered) >= MAX_PIPELINED:
            raise Refusal(429, f"A connection may have {MAX_PIPELINED} unanswered requests.")
        self._url, self._fields, self._bytes_without_progress = b"", {}, 0
        method, version = parser.get_method(), parser.get_http_version()
        if parser.should_upgrade():
            # Java's client offers HTTP/2 in this way, and the parser then skips the body. So it
            # is given the head again without the offer.
            if headers.pop(b"upgrade", None) is None:
                raise Refusal(405, "The router is not a proxy.")
            lines = [b"%b %b HTTP/%b" % (method, url, version.encode())]
            self._plain_head = b"\r\n".join([*lines, *map(b": ".join, headers.items()), b"\r\n"])
            return
        self._arriving = Exchange(
            self._outlet,
            self._source,
            method.decode(),
            (httptools.parse_url(url).path or b"/").decode("latin-1"),
            headers,
            is_http_1_1=version == "1.1",
            keep_alive=parser.should_keep_alive(),
        )
        self.unanswered.append(self._arriving)

    def on_body(self, piece: bytes) -> None:
        assert self._arriving
        self._bytes_without_progress = 0
        self._arriving.receive(piece)

    def on_message_complete(self) -> None:
        self._fields.clear()  # of trailers
        self._field_bytes = 0
        if self._arriving:
            self._arriving.end_request(None)
            self._arriving = None
