"""The console's gate before a site that only says what it was asked."""

import json
import time

from django.http import StreamingHttpResponse

from console.gate import Gate

_left, _lengths = [], []


class _Stream(StreamingHttpResponse):
    def __init__(self, pieces):  # without Django's settings
        self._pieces = pieces

    def __iter__(self):
        return self._pieces

    def close(self):
        _left.append(True)


def _pieces(fails):
    for _ in range(12_000):
        yield b"more\n"
        time.sleep(0.01)
        if fails:
            raise OSError("It broke.")


def _site(environ, start):
    start("200 OK", [])
    _lengths.append(environ["CONTENT_LENGTH"])
    if environ["PATH_INFO"] in ("/stream", "/broken"):
        return _Stream(_pieces(fails=environ["PATH_INFO"] == "/broken"))
    texts = {name: value for name, value in environ.items() if isinstance(value, str)}
    return [json.dumps(texts | {"streams_closed": len(_left), "lengths": _lengths}).encode()]


patient = Gate(_site, 2**20, body_seconds=600)
hasty = Gate(_site, 2**20, body_seconds=0.2)
