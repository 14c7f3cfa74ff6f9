import asyncio
import json
import random
import threading
from unittest.mock import MagicMock

import pytest

from router.client import PairRefused, RouterClient, RouterUnreachable
from router.errors import Refusal
from router.insight import inspector
from router.insight.config import INSPECTED_PATHS, MOST_INSPECTED_BYTES, Pair
from tests.standin.model import BLOCK
from tests.support.routers import CHAT, cached_tokens, fresh_text, request
from tests.support.waiting import free_port, wait_for

RULES = " ".join(random.Random(0).choices(["ox", "owl", "bee", "yak", "cod", "emu"], k=300))


def inspect(router, first, second, path=CHAT):
    texts = (body if isinstance(body, str) else json.dumps(body) for body in (first, second))
    return router.admin.inspect(Pair(path=path, first=next(texts), second=next(texts)))


def chat(system, *turns, **fields):
    roles = ["system", *["user", "assistant"] * 2]
    contents = [system, *(turns or ["Why?"])]
    messages = [{"role": r, "content": c} for r, c in zip(roles, contents, strict=False)]
    return {"messages": messages} | fields


def tool(name, description="Looks it up.", keys=("city", "day")):
    parameters = {"type": "object", "properties": {key: {"type": "string"} for key in keys}}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def on_top(line):
    return chat(f"{line} {RULES}")


def with_tools(*tools):
    return chat(RULES, tools=list(tools))


SYSTEM = "messages[0].content"
PAIRS = [
    ("identical", "", chat(RULES, temperature=0), chat(RULES, temperature=1)),
    ("continues", "messages[2]", chat(RULES), chat(RULES, "Why?", "So.", "How?")),
    ("ending", "messages[1].content", chat(RULES, "Why?"), chat(RULES, "How?")),
    ("ending", SYSTEM, chat(f"{RULES} It is 9:59."), chat(f"{RULES} It is 10:00.")),
    ("unrelated", SYSTEM, chat("1234567890" * 40), chat(RULES)),
    ("timestamp", SYSTEM, on_top("2026-03-01T09:59:58Z"), on_top("2026-03-01T09:59:59Z")),
    ("timestamp", SYSTEM, on_top("It is 9:59."), on_top("It is 10:00.")),
    ("timestamp", SYSTEM, on_top("Today is May 1, 2026."), on_top("Today is May 12, 2026.")),
    ("timestamp", SYSTEM, on_top("It is Monday."), on_top("It is Tuesday.")),
    ("timestamp", SYSTEM, on_top("t=1767225600"), on_top("t=1767225601")),
    ("timestamp", SYSTEM, on_top("今天是2026年3月1日。"), on_top("今天是2026年3月2日。")),
    ("identifier", SYSTEM, on_top("Session 5f1c9a2e-77b0."), on_top("Session c03d41aa-9e12.")),
    ("whitespace", SYSTEM, chat(f"Rules:\n{RULES}"), chat(f"Rules:\r\n{RULES}")),
    ("key_order", SYSTEM, chat(f'{{"a": 1, "b": "{RULES}"}}'), chat(f'{{"b": "{RULES}", "a": 1}}')),
    ("early_edit", SYSTEM, on_top("On 2026-03-01, be kind."), on_top("On 2026-03-01, be brief.")),
    ("salt", "cache_salt", chat(RULES), chat(RULES, cache_salt="mine")),
    ("tools", "tools[1]", with_tools(tool("a")), with_tools(tool("a"), tool("b"))),
    ("tools", "tools", chat(RULES), with_tools(tool("a"))),
    (
        "tool_order",
        "tools[0].function.name",
        with_tools(tool("weather"), tool("news")),
        with_tools(tool("news"), tool("weather")),
    ),
    (
        "key_order",
        "tools[0].function.parameters.properties",
        with_tools(tool("a")),
        with_tools(tool("a", keys=("day", "city"))),
    ),
    (
        "tools",  # the template puts them before the system prompt, which differs too
        "tools[0].function.description",
        chat(f"Be kind. {RULES}", tools=[tool("a", "Finds it.")]),
        chat(f"Be brief. {RULES}", tools=[tool("a", "Gets it.")]),
    ),
]


@pytest.mark.parametrize(("cause", "place", "first", "second"), PAIRS)
def test_the_place_and_the_cause_of_a_parting_are_named(router, cause, place, first, second):
    comparison = inspect(router, first, second)
    assert (comparison.cause, comparison.place) == (cause, place)


@pytest.mark.parametrize(
    ("path", "place", "body"),
    [
        (CHAT, SYSTEM, chat),
        ("/v1/completions", "prompt", lambda text: {"prompt": text}),
        ("/v1/responses", "instructions", lambda text: {"input": "Why?", "instructions": text}),
        (
            "/v1/messages",
            "system[0].text",
            # The tag differs too, and comes first, but is no part of the prompt.
            lambda text: (
                request(CHAT, "Why?")
                | {"system": [{"type": "text", "cache_control": {"tag": text}, "text": text}]}
            ),
        ),
    ],
)
def test_the_figures_are_those_that_the_engine_then_gives(router, pods, path, place, body):
    opening = fresh_text(300)
    first, second = (body(f"{opening} At {time}: {RULES}") for time in ("9:59", "10:00"))
    comparison = inspect(router, first, second, path)
    assert (comparison.cause, comparison.place) == ("timestamp", place)
    assert comparison.before.endswith(" At ")
    assert (comparison.first_after[:4], comparison.second_after[:5]) == ("9:59", "10:00")
    assert comparison.second_tokens - comparison.shared_tokens - comparison.stranded_tokens == 5

    router.drain(pods, "b")
    replies = [router.post(path, each | {"max_tokens": 1}) for each in (first, second)]
    assert comparison.reusable_tokens == cached_tokens(replies[1]) == 2 * BLOCK
    usage = replies[0].json()["usage"]
    counts = ("prompt_tokens", "input_tokens", "cache_creation_input_tokens")
    assert comparison.first_tokens == sum(usage.get(name) or 0 for name in counts)


def test_prompts_of_token_ids_are_compared_too(router):
    first, second = ({"prompt": [start, *range(200)]} for start in (1, 2))
    comparison = inspect(router, first, second, "/v1/completions")
    assert (comparison.place, comparison.stranded_tokens) == ("prompt[0]", 200)


def test_seconds_are_given_once_the_pods_have_been_timed(service):
    router = service.router(service.pods("a"), learns=True)
    pair = on_top("9:59"), on_top("10:00")
    assert inspect(router, *pair).computed_seconds is None
    wait_for(
        lambda: (
            router.chat(fresh_text(500), stream=True) and inspect(router, *pair).computed_seconds
        )
    )
    comparison = inspect(router, *pair)
    assert 0.9 < comparison.stranded_seconds / comparison.computed_seconds < 1


IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@pytest.mark.parametrize(
    ("path", "body", "why"),
    [
        (CHAT, "{'messages': []}", "must be a JSON object"),
        (CHAT, "", "must be a JSON object"),
        (CHAT, "[" * 100_000, "must be a JSON object"),
        (CHAT, '{"a": "\ud800"}', "not valid Unicode"),
        (CHAT, " " * MOST_INSPECTED_BYTES, "larger than 8 MiB"),
        (CHAT, {"prompt": "Hello"}, "lacks the field 'messages'"),
        (CHAT, {"messages": "Hello"}, "wrong type"),
        (CHAT, chat("Hi", [IMAGE]), "Leave the media out"),
        (CHAT, {"messages": chat("Hi")["messages"][::-1]}, "A system message must come first"),
        (CHAT, chat("Hi", "x" * 2**21), "longer than the model's 2,097,152 tokens"),
        ("/v1/completions", {"prompt": ["a", "b"]}, "several prompts"),
        ("/v1/completions", {"prompt": [-1]}, "out of range"),
        ("/v1/completions", {"prompt": {}}, "wrong type"),
    ],
    ids=lambda value: str(value)[:24].encode("ascii", "replace").decode(),
)
def test_a_bad_request_is_named_with_the_reason(router, path, body, why):
    good = "\ufeff" + json.dumps(request(path, "Hello"), indent=2).replace("\n", "\r\n")
    for field, pair in (("first", (body, good)), ("second", (good, body))):
        with pytest.raises(PairRefused, match=f"The {field} request.*{why}") as refusal:
            inspect(router, *pair, path)
        assert refusal.value.field == field


def test_a_wrong_path_a_missing_tokenizer_and_a_missing_router_are_told_apart(service):
    router = service.router(service.pods("a"))
    with pytest.raises(PairRefused, match=INSPECTED_PATHS[-1]) as refusal:
        inspect(router, {}, {}, "/v1/embeddings")
    assert refusal.value.field == "path"
    router.push(redis_url=None)
    with pytest.raises(PairRefused, match="context cache") as refusal:
        inspect(router, chat("Hi"), chat("Hi"))
    assert refusal.value.field == ""
    gone = RouterClient(f"http://127.0.0.1:{free_port()}", "secret")
    with pytest.raises(RouterUnreachable):
        gone.inspect(Pair(path=CHAT, first="{}", second="{}"))


def test_huge_prompts_are_compared(router):
    turns = [{"role": "user", "content": fresh_text(400)} for _ in range(500)]
    first, second = ({"messages": chat(time)["messages"] + turns} for time in ("9:59", "10:00"))
    comparison = inspect(router, first, second)
    assert (comparison.cause, comparison.place) == ("timestamp", SYSTEM)
    assert comparison.stranded_tokens > 200_000


async def test_the_loop_goes_on_while_a_request_is_read(monkeypatch):
    reading, go_on = threading.Event(), threading.Event()

    def scrub_slowly(*arguments):
        reading.set()
        raise Refusal(400, f"The loop went on: {go_on.wait(30)}")

    monkeypatch.setattr(inspector, "scrubbed", scrub_slowly)
    replica, pair = MagicMock(), Pair(path=CHAT, first="{}", second="{}")
    inspecting = asyncio.create_task(inspector.inspect(replica, pair))
    await asyncio.to_thread(reading.wait, 30)
    go_on.set()
    assert "The loop went on: True" in (await inspecting).message
