"""Runs each reader of user input at a usual size and at ten times that: CPU time and peak memory.

Memory is Python's own, so it leaves out the tokenizer's and the template engine's.
"""

import argparse
import contextlib
import json
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from benchmarks.pods import SMALL_MODEL, model_folder
from console.batch.source import Source
from deployments.errors import Refused
from deployments.prompts import pasted
from deployments.spec import parse_spec
from deployments.spec_files import read_yaml
from inference.index import PodInfo
from router.config import Snapshot
from router.http.requests import Requests
from router.prompts.predictor import Predictor
from router.results.config import Sensitive
from router.results.forms import anthropic, openai
from router.results.forms.manner import Fold, Manner
from router.results.keys import Keys
from router.results.sensitive.rules import Rules
from router.routes import CHAT_PATH, ROUTES
from router.scrub import scrubbed

Work = Callable[[], object]

_ROUNDS = 5
_CHAT = ROUTES[CHAT_PATH]
_SNAPSHOT = Snapshot(
    version=1, service="bot", model_names=("bot",), pods=(), keys=(), allowed_sources=()
)


def _prose(words: int) -> str:
    return " ".join(f"word{number % 997}," if number % 9 == 0 else "the" for number in range(words))


def _chat(turns: int, words: int) -> dict[str, Any]:
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[n % 2], "content": _prose(words)} for n in range(turns)]}


def _predictor() -> Predictor:
    folder = Path(model_folder(SMALL_MODEL))
    info = PodInfo(
        incarnation="",
        namespace="",
        block_size=64,
        max_model_len=2**21,
        device_blocks=1,
        host_blocks=1,
        tokenizer_digest="",
        chat_template=json.loads((folder / "tokenizer_config.json").read_text())["chat_template"],
        tool_chat_template=None,
        content_format="string",
        template_variables={},
    )
    return Predictor(info, Tokenizer.from_file(folder / "tokenizer.json").compile())


def _admitting(predictor: Predictor, chat: dict[str, Any]) -> Work:
    """Each round is a new tenant's, so nothing is remembered."""
    raw, tenants = json.dumps(chat).encode(), map(str, count())
    return lambda: predictor.prompt("chat", scrubbed(raw, _CHAT, _SNAPSHOT, "", next(tenants)))


def _receiving(pieces: int) -> None:
    requests = Requests(None, "")  # type: ignore[arg-type]
    requests.feed(b"POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n")
    for _ in range(pieces):
        requests.feed(b"400\r\n%b\r\n" % bytes(1024))


def _gathering(kind: type[Fold], first: object, piece: object, tokens: int) -> None:
    fold, data = kind(), json.dumps(piece).encode()
    fold.add(json.dumps(first).encode())
    for _ in range(tokens):
        fold.add(data)
    fold.whole()


def _reading_batch(lines: int) -> Work:
    line = {"method": "POST", "url": CHAT_PATH, "body": _chat(1, 200)}
    content = "\n".join(json.dumps(line | {"custom_id": str(n)}) for n in range(lines)).encode()

    def read() -> None:
        with tempfile.TemporaryFile() as file:
            file.write(content)
            file.seek(0)
            Source(file)

    return read


def _refusing_spec(content: bytes) -> None:
    with contextlib.suppress(Refused):
        parse_spec(read_yaml(content))


def _cases(predictor: Predictor, times: int) -> Iterator[tuple[str, Work]]:
    long, many = _chat(1, 60_000 * times), _chat(1000 * times, 20)
    yield "Route a prompt of 60,000 words", _admitting(predictor, long)
    yield "Route a chat of 1,000 messages", _admitting(predictor, many)
    yield "Receive a body of 3 MiB in chunks", partial(_receiving, 3072 * times)
    keys = Keys("", "", normalizes=True)
    yield "Key a chat of 500 messages", partial(keys.of, "", _CHAT, _chat(500 * times, 20))
    chunk = {"object": "", "choices": [{"index": 0, "delta": {"content": " token"}}]}
    gather = partial(_gathering, openai.OpenAiFold, chunk, chunk, 10_000 * times)
    yield "Gather a stream of 10,000 tokens, OpenAI", gather
    start = {"type": "content_block_start", "index": 0, "content_block": {}}
    delta = {"type": "content_block_delta", "index": 0, "delta": {"text": " token"}}
    gather = partial(_gathering, anthropic.AnthropicFold, start, delta, 10_000 * times)
    yield "Gather a stream of 10,000 tokens, Anthropic", gather
    text = f'{_prose(100)} mail a@b.example {{"pin": 1234}} ' * 100 * times
    choice = {"index": 0, "message": {"role": "assistant", "content": text}}
    reply = {"object": "chat.completion", "choices": [choice]}
    yield "Replay an answer of 10,000 words", partial(openai.events, reply, Manner(streamed=True))
    rules = Rules(Sensitive(action="mask", kinds=("email", "phone"), fields=("pin",)))
    yield "Mask an answer of 10,000 words", partial(rules.masked, reply)
    command = f"curl -d '{json.dumps(_chat(100 * times, 80))}'"
    yield "Read a pasted chat of 100 messages", partial(pasted.read, command)
    yield "Check a batch file of 1,000 lines", _reading_batch(1000 * times)
    fields = "".join(f"field{number}: 1\n" for number in range(100 * times)).encode()
    yield "Refuse a spec with 100 unknown fields", partial(_refusing_spec, fields)


def _measure(work: Work) -> tuple[float, int]:
    seconds = []
    for _ in range(_ROUNDS):
        began = time.process_time()
        work()
        seconds.append(time.process_time() - began)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak


def main() -> None:
    argparse.ArgumentParser(prog="bin/bench growth", description=__doc__).parse_args()
    predictor = _predictor()
    print("| Work | CPU, ms | At ten times | Memory, MiB | At ten times |\n|---|---|---|---|---|")
    for (name, usual), (_, large) in zip(_cases(predictor, 1), _cases(predictor, 10), strict=True):
        (seconds, peak), (more_seconds, more_peak) = _measure(usual), _measure(large)
        print(
            f"| {name} | {seconds * 1000:.3g} | × {more_seconds / seconds:.1f} "
            f"| {peak / 2**20:.2g} | × {more_peak / peak:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
