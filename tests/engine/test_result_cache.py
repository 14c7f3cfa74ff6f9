"""The result cache in front of real vLLM: a hit is what the engine would have said."""

import pytest

from tests.support.results import Cached, chat_text, is_hit, question, stream_data
from tests.support.routers import CHAT, Router, fresh_text

pytestmark = [pytest.mark.engine, pytest.mark.timeout(900)]

FORMS = [
    (CHAT, {"logprobs": True, "top_logprobs": 2, "return_token_ids": True}),
    # One token only, since rounding depends on whether the two are computed in the same step.
    (CHAT, {"n": 2, "temperature": 1, "seed": 7, "allowed_token_ids": [1000]}),
    ("/v1/completions", {"logprobs": 2}),
    ("/v1/messages", {}),
]


@pytest.fixture(scope="module")
def cached(pair, tmp_path_factory):
    pod = pair.pods[0]
    with Router(tmp_path_factory.mktemp("router"), [pod.config], patient=True) as router:
        yield Cached([router], pod)


def comparable(value):
    """Without what differs between two calls, and the nulls that a stream leaves out."""
    if isinstance(value, list):
        return [comparable(each) for each in value]
    if isinstance(value, dict):
        varying = ("id", "created", "prompt_tokens_details")
        return {k: comparable(v) for k, v in value.items() if v is not None and k not in varying}
    return pytest.approx(value, abs=0.3) if isinstance(value, float) else value


@pytest.mark.parametrize(("path", "fields"), FORMS)
def test_what_is_gathered_from_a_stream_is_the_engines_whole_reply(cached, path, fields):
    # Each has a salt of its own, so that both are computed in the same way.
    streamed, whole = (
        question("Name three colours.", path, max_tokens=8, cache_salt=fresh_text(8), **fields)
        for _ in range(2)
    )
    cached.ask(streamed | {"stream": True}, path).raise_for_status()
    hit, computed = cached.ask(streamed, path), cached.ask(whole, path)
    assert (is_hit(hit), is_hit(computed)) == (True, False)
    assert comparable(hit.json()) == comparable(computed.json())


def test_a_whole_reply_is_streamed_with_the_engines_text_and_usage(cached):
    body = question("What is the capital of France?", max_tokens=8)
    whole = cached.ask(body)
    hit = cached.ask(body | {"stream": True, "stream_options": {"include_usage": True}})
    assert is_hit(hit)
    assert "France" in chat_text(hit) == chat_text(whole)
    assert stream_data(hit)[-1]["usage"] == whole.json()["usage"]
