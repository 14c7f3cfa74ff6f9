"""Whatever a client sends ends in a request or a refusal, and never in a fault of the router."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from inference.index import PodInfo
from router.config import Snapshot
from router.errors import Refusal
from router.http.requests import Requests
from router.prompts.predictor import Predictor
from router.results.forms.manner import Manner
from router.results.keys import Keys, is_sampled
from router.routes import ROUTES
from router.scrub import REMOVED_FIELDS, scrubbed
from tests.standin.model import write_model
from tests.support.fuzzing import CUTS, altered, cut_up, damaged, json_values

PIPELINE = (
    b'POST /v1/messages?a=b HTTP/1.1\r\nX-Api-Key: k\r\nContent-Length: 7\r\n\r\n{"a":1}'
    b"POST /b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    b"2\r\nab\r\n1;x\r\nc\r\n0\r\nT: 1\r\n\r\n"
    b"POST /c HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 1\r\n\r\nd"
    b"GET http://host/health HTTP/1.0\r\n\r\n"
)
HTTP_PIECES = (b"\r\n", b"\n", b"\0", b" ", b":", b"-1", b"9" * 30, b"CONNECT", b"*")


def requests_in(pieces):
    requests = Requests(None, "127.0.0.1")
    for piece in pieces:
        requests.feed(piece)
    return [
        each.problem.status if each.problem else (each.method, each.path, each.body_bytes)
        for each in requests.unanswered
    ]


def test_the_pipeline_that_is_damaged_below_is_sound():
    whole = [("POST", "/v1/messages", 7), ("POST", "/b", 3), ("POST", "/c", 1)]
    assert requests_in([PIPELINE]) == [*whole, ("GET", "/health", 0)]


@given(damaged(PIPELINE, pieces=HTTP_PIECES), CUTS)
def test_bytes_give_the_same_requests_however_they_arrive_and_none_after_a_bad_one(data, cuts):
    found = requests_in([data])
    assert requests_in(cut_up(data, cuts)) == found
    assert not any(isinstance(each, int) for each in found[:-1])


CALL = {"id": "1", "function": {"name": "f", "arguments": '{"a": 2.0}'}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}, "uuid": "mine"}
BODIES = {
    "/v1/chat/completions": {
        "messages": [
            {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
            {"role": "assistant", "content": None, "tool_calls": [CALL]},
            {"role": "user", "content": [IMAGE]},
        ],
        "tools": [{"type": "function", "function": {"name": "f", "parameters": {}}}],
        "chat_template_kwargs": {"a": 1},
        "continue_final_message": False,
    },
    "/v1/messages": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "f"}]},
            {"role": "user", "content": [{"type": "tool_result", "content": "Sunny."}]},
        ],
        "tools": [{"name": "f", "input_schema": {}}],
    },
    "/v1/responses": {
        "input": [
            {"type": "reasoning", "summary": [{"text": "Hm."}]},
            {"type": "function_call", "name": "f", "arguments": "{}", "call_id": "1"},
            {"role": "user", "content": "Hi"},
        ]
    },
    "/v1/completions": {"prompt": [list(range(20))]},
}
COMMON = {"model": "bot", "cache_salt": "a", "priority": 1, "stream": True, "temperature": 0}
VALUES = json_values(("role", "content", "type", "text", "url", "messages"), ("user", "http://a/"))
SNAPSHOT = Snapshot(
    version=1, service="bot", model_names=("bot",), pods=(), keys=(), allowed_sources=()
)


@pytest.fixture(scope="module")
def predictor(tmp_path_factory):
    model = write_model(tmp_path_factory.mktemp("model"))
    info = PodInfo(
        incarnation="",
        namespace="",
        block_size=4,
        max_model_len=4096,
        device_blocks=1,
        host_blocks=1,
        tokenizer_digest="",
        chat_template=json.loads((model / "tokenizer_config.json").read_text())["chat_template"],
        tool_chat_template=None,
        content_format="string",
        template_variables={},
    )
    return Predictor(info, Tokenizer.from_file(model / "tokenizer.json").compile())


@pytest.mark.parametrize("path", BODIES)
@given(data=st.data())
async def test_a_body_of_any_shape_is_refused_or_salted_keyed_and_sized(predictor, path, data):
    route = ROUTES[path]
    raw = json.dumps(data.draw(altered(BODIES[path] | COMMON, VALUES))).encode()
    with contextlib.suppress(Refusal):
        body = scrubbed(raw, route, SNAPSHOT, "secret", "acme")
        assert len(body["cache_salt"]) == 64
        assert not REMOVED_FIELDS & body.keys()
        Manner.of(body), is_sampled(route, body)
        assert Keys("secret", "", normalizes=True).of("acme", route, body)
        assert (await predictor.predict(route.form, body, len(raw))).tokens >= 0
