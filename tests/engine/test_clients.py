"""What OpenAI's and Anthropic's clients and guidellm send, through the router to real vLLM.

test_router.py has the two clients' streams and errors.
"""

import json
from typing import Literal

import anthropic
import openai
import pydantic
import pytest

from tests.support.routers import CHAT, KEYS, Router, bearer, fresh_text

pytestmark = [pytest.mark.engine, pytest.mark.timeout(900)]

ASK = {"model": "small", "messages": [{"role": "user", "content": "Is wool warm?"}]}


class Verdict(pydantic.BaseModel):
    warm: Literal["yes", "no"]


@pytest.fixture(scope="module")
def router(pair, tmp_path_factory):
    with Router(tmp_path_factory.mktemp("router"), [pod.config for pod in pair.pods]) as router:
        yield router


@pytest.fixture
def by_openai(router):
    return openai.OpenAI(base_url=f"{router.url}/v1", api_key=KEYS["acme"], max_retries=0)


@pytest.fixture
def by_anthropic(router):
    return anthropic.Anthropic(base_url=router.url, api_key=KEYS["acme"], max_retries=0)


def test_both_clients_list_and_retrieve_models(router, by_openai, by_anthropic):
    for client in (by_openai, by_anthropic):
        names = tuple(model.id for model in client.models.list())
        assert names == router.snapshot.model_names
        assert tuple(client.models.retrieve(name).id for name in names) == names


def test_the_openai_client_completes_a_tool_round_and_reads_a_response(by_openai):
    call = {"id": "1", "type": "function", "function": {"name": "judge", "arguments": "{}"}}
    turns = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "yes"},
    ]
    answer = by_openai.chat.completions.create(
        **ASK | {"messages": [*ASK["messages"], *turns]},
        tools=[openai.pydantic_function_tool(Verdict, name="judge")],
        tool_choice="none",
        max_completion_tokens=3,
        temperature=0,
    )
    assert answer.choices[0].message.content
    response = by_openai.responses.create(
        model="small", instructions="Be brief.", input="Hi", max_output_tokens=3, temperature=0
    )
    assert response.output_text


def test_the_anthropic_client_sends_cache_marks_and_tool_results(by_anthropic):
    system = [{"type": "text", "text": fresh_text(80), "cache_control": {"type": "ephemeral"}}]
    use = {"type": "tool_use", "id": "1", "name": "judge", "input": {}}
    turns = [
        {"role": "assistant", "content": [use]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "1", "content": "yes"}],
        },
    ]
    tools = [{"name": "judge", "description": "Judges.", "input_schema": {"type": "object"}}]
    ask = ASK | {"messages": [*ASK["messages"], *turns], "system": system, "tools": tools}
    counted = by_anthropic.messages.count_tokens(**ask).input_tokens
    for messages in (by_anthropic.messages, by_anthropic.beta.messages):
        usage = messages.create(max_tokens=2, **ask).usage
        parts = usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens
        assert sum(filter(None, parts)) == counted


@pytest.mark.parametrize("path", [CHAT, "/v1/completions"])
def test_guidellms_requests_get_the_length_and_the_counts_that_it_relies_on(router, path):
    assert router.http.get("/health", headers=bearer()).status_code == 200
    model = router.http.get("/v1/models", headers=bearer()).json()["data"][0]["id"]
    messages = [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
    body = {
        "model": model,
        "stream": True,
        "stream_options": {"include_usage": True, "continuous_usage_stats": True},
        "stop": None,
        "ignore_eos": True,
        **({"messages": messages} if path == CHAT else {"prompt": "Hi"}),
        "max_completion_tokens" if path == CHAT else "max_tokens": 12,
    }
    *events, last = router.post(path, body).raise_for_status().text.strip().split("\n\n")
    counts = [
        json.loads(each.removeprefix("data:"))["usage"]["completion_tokens"] for each in events
    ]
    assert (last, counts[-1], counts) == ("data: [DONE]", 12, sorted(counts))
