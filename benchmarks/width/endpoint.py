"""The time that the router adds on each route, with the result cache off and in each mode."""

import contextlib
import http.client
import re
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from benchmarks.install import Install
from benchmarks.width import inputs, service
from benchmarks.width.figures import Figure
from benchmarks.width.inputs import LARGE, SERVICE, SIZES, SMALL, Body, Size
from router.routes import CHAT_PATH, ROUTES

_AIMS = {SMALL: 0.005, LARGE: 0.1}
_SENSITIVE = {"sensitive_kinds": ["email", "phone", "bank_card", "chinese_id"]}
# Each is merged into the one before it.
_MODES: dict[str, dict[str, Any]] = {
    "off": {"enabled": False},
    "exact": {"enabled": True},
    "normalized": {"match": "normalized"},
    "semantic": {"match": "semantic", "images": "perceptual"},
    "masking": {"match": "exact", "images": "content", "sensitive_action": "mask", **_SENSITIVE},
}
_NEVER_CACHED = ("/v1/responses", "/v1/messages/count_tokens", "/tokenize", "/detokenize")


@dataclass(frozen=True)
class _Case:
    name: str
    path: str
    size: Size
    body: Callable[[], Body]


class _Cost(NamedTuple):
    seconds: float
    processor_seconds: float  # the router's


@dataclass(frozen=True)
class _Door:
    """With http.client, whose own time is a fraction of httpx2's."""

    address: str
    key: str

    def post(self, path: str, body: Body) -> tuple[float, str]:
        """Seconds until the reply's last byte, and its Cache-Status."""
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        content = msgspec.json.encode(body)
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.connect()
            started = time.perf_counter()
            connection.request("POST", path, content, headers)
            reply = connection.getresponse()
            answer = reply.read()
            seconds = time.perf_counter() - started
        if reply.status != 200 or b'"error":{' in answer:
            raise RuntimeError(f"{path} got {reply.status}: {answer[-500:]!r}")
        return seconds, reply.headers.get("Cache-Status", "")


class Endpoint:
    def __init__(self, install: Install, key: str, rounds: int) -> None:
        self._install, self._rounds = install, rounds
        [pod] = install.pod_configs(SERVICE)
        self._pod = _Door(urlsplit(pod.url).netloc, pod.secret)
        self._router = _Door(urlsplit(install.call("GET", f"{SERVICE}/")["endpoint"]).netloc, key)

    def measure(self, only: str) -> Iterator[Figure]:
        embedder = {"embedder": service.write_model(self._install, "BertModel")}
        for mode, settings in _MODES.items():
            service.set_result_cache(self._install, settings | embedder)
            self._threads = Path(f"/proc/{service.router_process(self._install).pid}/task")
            for case in _cases():
                if re.search(only, f"{mode}, {case.name}"):
                    yield from self._measure(mode, case)
            if mode == "semantic" and re.search(only, "semantic, near matches"):
                yield from self._near_hits()

    def _measure(self, mode: str, case: _Case) -> Iterator[Figure]:
        """Each request is new to every cache. Where it can be a hit, it is then sent again."""
        through, direct, hits = [], [], []
        is_cached = mode != "off" and case.path not in _NEVER_CACHED
        # To mask an answer, the router asks the pod for the whole of it.
        as_the_router_asks = {"stream": False} if is_cached and mode == "masking" else {}
        for _ in range(self._rounds * (3 if case.size is SMALL else 1)):
            direct.append(self._pod.post(case.path, case.body() | as_the_router_asks)[0])
            body = case.body()
            through.append(self._send(case.path, body, "fwd=" if is_cached else ""))
            if is_cached:
                hits.append(self._send(case.path, body, "; hit"))
        name, kind = f"{mode}, {case.name}", "cache off" if mode == "off" else "not a hit"
        yield _figure(case.size, kind, name, through, statistics.median(direct))
        if hits:
            yield _figure(case.size, "a hit", name, hits)

    def _near_hits(self) -> Iterator[Figure]:
        for size in SIZES:
            for detail, pair in (("semantic", _reworded), ("perceptual", _recompressed)):
                costs = []
                for first, second in (pair(size) for _ in range(self._rounds)):
                    self._send(CHAT_PATH, first, "fwd=")
                    time.sleep(0.3)  # what finds it is stored off the request's path
                    costs.append(self._send(CHAT_PATH, second, f"detail={detail}"))
                yield _figure(size, "a hit", f"a {detail} match", costs)

    def _send(self, path: str, body: Body, expected: str) -> _Cost:
        before = self._processor_seconds()
        seconds, status = self._router.post(path, body)
        if expected not in status:
            raise RuntimeError(f"{path} has the Cache-Status {status!r}, without {expected!r}.")
        return _Cost(seconds, self._processor_seconds() - before)

    def _processor_seconds(self) -> float:
        """To the nanosecond, where psutil counts hundredths of a second."""
        threads = self._threads.glob("*/schedstat")
        return sum(int(each.read_text().split()[0]) for each in threads) / 1e9


def _figure(size: Size, kind: str, name: str, costs: list[_Cost], pod_alone: float = 0) -> Figure:
    added = [cost.seconds - pod_alone for cost in costs]
    processor = statistics.median(cost.processor_seconds for cost in costs)
    note = f"{processor * 1000:.1f} ms of the router's processor"
    return Figure.timed(f"Endpoint, {size.name}, {kind}", name, added, _AIMS[size], note)


def _cases() -> Iterator[_Case]:
    for size in SIZES:
        for path, route in ROUTES.items():
            body = partial(inputs.body_for, path, size)
            yield _Case(path, path, size, body)
            if route.form:
                yield _Case(f"{path}, streamed", path, size, partial(_streamed, body))
        yield _Case("a chat in Chinese", CHAT_PATH, size, partial(inputs.chinese_chat, size))
        yield _Case("a chat with a photo", CHAT_PATH, size, partial(inputs.photo_chat, size))


def _streamed(body: Callable[[], Body]) -> Body:
    return body() | {"stream": True}


def _reworded(size: Size) -> tuple[Body, Body]:
    first = inputs.chat(size)
    *history, last = first["messages"]
    politely = last | {"content": last["content"].replace("?", ", please?")}
    return first, first | {"messages": [*history, politely]}


def _recompressed(size: Size) -> tuple[Body, Body]:
    asked = inputs.question()
    return inputs.photo_chat(size, asked=asked), inputs.photo_chat(size, asked=asked, quality=80)
