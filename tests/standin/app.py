"""The stand-in's routes. Those under /standin/ are for tests to steer it and see what it got."""

import asyncio
import contextlib
import json
from collections import Counter, deque

import msgspec

from inference.index import INHERIT_PATH, POD_INFO_PATH, TOKENIZER_PATH
from router.prompts.predictor import UNPREDICTABLE
from tests.standin.pooling import POOLED
from tests.standin.replies import FORMS, Answer


class Rejected(Exception):
    """Has a status and a message."""


class App:
    def __init__(self, engine):
        self._engine = engine
        self._requests = deque(maxlen=1000)
        self._bequests = Counter()

    async def __call__(self, scope, receive, send):
        raw, more = b"", True
        while more:
            message = await receive()
            raw, more = raw + message.get("body", b""), message.get("more_body")
        path = scope["path"]
        try:
            if scope["method"] == "POST" and (path in FORMS or path in POOLED):
                await self._generate_until_left(scope, raw, receive, send)
            else:
                await _reply(send, 200, self._simple(scope["method"], path, raw))
        except Rejected as rejected:
            status, text = rejected.args
            error = {"error": {"type": "error", "message": text, "code": status}}
            await _reply(send, status, error | ({"type": "error"} if "messages" in path else {}))

    def _simple(self, method, path, raw):
        engine = self._engine
        if (method, path) == ("GET", POD_INFO_PATH):
            return engine.info
        if (method, path) == ("GET", TOKENIZER_PATH):
            return engine.exported_tokenizer
        if (method, path) == ("POST", INHERIT_PATH):
            self._bequests[raw] += 1
            if through := self._bequests[raw] > 1:  # so that the caller has to come back
                print(f"Inherited {raw.decode()}", flush=True)
            return through
        match method, path:
            case "GET", "/health":
                return b""
            case "GET", "/metrics":
                return engine.metrics.text()
            case "GET", "/v1/models":
                models = [{"id": name, "object": "model"} for name in engine.config.served_names]
                return {"object": "list", "data": models}
            case "POST", "/tokenize":
                tokens = self._tokens(path, json.loads(raw))
                return {"count": len(tokens), "tokens": tokens}
            case "POST", "/detokenize":
                return {"prompt": engine.detokenize(json.loads(raw)["tokens"])}
            case "POST", "/v1/messages/count_tokens":
                return {"input_tokens": len(self._tokens(path, json.loads(raw)))}
            case "GET", "/standin/requests":
                return list(self._requests)
            case "PATCH", "/standin/settings":
                engine.settings = msgspec.structs.replace(engine.settings, **json.loads(raw))
                return engine.settings
        raise Rejected(404, "Not Found")

    def _tokens(self, path, body):
        with self._understanding(body):
            return self._engine.tokenize(path, body)

    def _pool(self, path, body):
        engine = self._engine

        def count(items):
            lengths = [len(engine.tokenize(path, {"prompt": item})) for item in items]
            longest = engine.info.max_model_len
            if max(lengths) > longest and not body.get("truncate_prompt_tokens"):
                raise Rejected(400, f"The maximum context length is {longest} tokens.")
            engine.metrics.count_prompt(sum(lengths))
            return sum(lengths)

        with self._understanding(body):
            return POOLED[path](body, count) | {"model": engine.config.served_names[0]}

    @contextlib.contextmanager
    def _understanding(self, body):
        if body.get("model") not in (None, *self._engine.config.served_names):
            raise Rejected(404, f"The model `{body['model']}` does not exist.")
        try:
            yield
        except UNPREDICTABLE as error:
            raise Rejected(400, f"The request is not valid: {error!r}") from error

    async def _generate_until_left(self, scope, raw, receive, send):
        record = {
            "path": scope["path"],
            "query": scope["query_string"].decode(),
            "headers": {name.decode(): value.decode() for name, value in scope["headers"]},
            "body": raw.decode(),
            "outcome": "running",
        }
        self._requests.append(record)
        self._engine.metrics.running.inc()
        work = asyncio.create_task(self._generate(scope["path"], json.loads(raw), send))
        leaving = asyncio.ensure_future(receive())
        await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        self._engine.metrics.running.dec()
        leaving.cancel()
        if work.cancel():
            record["outcome"] = "aborted"
        else:
            record["outcome"] = "answered"
            await send(work.result())

    async def _generate(self, path, body, send):
        """Returns the reply's last message, after which a client that leaves aborts nothing."""
        engine, settings = self._engine, self._engine.settings
        await asyncio.sleep(settings.seconds_before_headers)
        if settings.status:
            raise Rejected(settings.status, "The stand-in was told to fail.")
        if path in POOLED:
            reply = self._pool(path, body)
            await send(_head(200))
            return _body(json.dumps(reply).encode())
        tokens = self._tokens(path, body)
        room = engine.info.max_model_len - len(tokens)
        fields = ("max_completion_tokens", "max_tokens", "max_output_tokens")
        limit = next((body[field] for field in fields if body.get(field)), room)
        if not 0 < limit <= room:
            raise Rejected(
                400, f"The maximum context length is {engine.info.max_model_len} tokens."
            )
        if body.get("stream"):
            await send(_head(200, b"text/event-stream; charset=utf-8"))
        cached = await engine.prefill(tokens, body.get("cache_salt"))
        pieces, cut_short = engine.answer(limit, body)
        for _ in pieces[1:]:
            engine.metrics.between_tokens.observe(settings.seconds_per_token)
        answer = Answer(engine.config.served_names[0], pieces, cut_short, len(tokens), cached)

        whole, events = FORMS[path]
        if not body.get("stream"):
            await asyncio.sleep(settings.seconds_per_token * len(pieces))
            await send(_head(200))
            return _body(json.dumps(settings.script.get("whole") or whole(answer)).encode())
        pause = 0
        for number, event in enumerate(settings.script.get("events") or events(answer, body)):
            if number == settings.cut_after_events:
                return _body(event[: len(event) // 2].encode())
            await asyncio.sleep(pause)
            # Read now, so that a change made on seeing this event cannot hurry the next one.
            pause = engine.settings.seconds_per_token
            await send(_body(event.encode()) | {"more_body": True})
        return _body(b"")


def _head(status, content_type=b"application/json"):
    headers = [(b"content-type", content_type)]
    return {"type": "http.response.start", "status": status, "headers": headers}


def _body(data):
    return {"type": "http.response.body", "body": data}


async def _reply(send, status, content):
    await send(_head(status))
    await send(_body(content if isinstance(content, bytes) else msgspec.json.encode(content)))
