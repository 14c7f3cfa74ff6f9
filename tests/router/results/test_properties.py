"""Keys, replayed streams and JSON in a model's text, for any input."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from router.relay import EVENT_END
from router.results.config import ResultCacheSettings
from router.results.flight import Flight
from router.results.forms import anthropic, openai
from router.results.forms.manner import Manner
from router.results.keys import IGNORED_FIELDS, Keys
from router.results.sensitive.budget import Budget
from router.results.sensitive.json_text import Fields, Unescaped, is_json, kept_valid
from router.results.sensitive.spans import Span, replaced
from router.routes import ROUTES
from tests.support.fuzzing import CUTS, altered, cut_up, damaged, json_values

CHAT, MESSAGES = ROUTES["/v1/chat/completions"], ROUTES["/v1/messages"]
KEYS = Keys("secret", "weights", normalizes=False)
BODY = {
    "messages": [{"role": "system", "content": "a"}, {"role": "user", "content": [{"text": "b"}]}],
    "tools": [{"function": {"name": "f", "parameters": {"type": "object"}}}],
    "max_tokens": 5,
    "never heard of": {"a": [1, 2]},
}


@given(altered(BODY, json_values()).filter(lambda body: isinstance(body, dict)))
def test_a_change_anywhere_in_a_request_changes_its_key(other):
    assert other == BODY or KEYS.of("acme", CHAT, other) != KEYS.of("acme", CHAT, BODY)


@given(
    st.permutations(list(BODY.items())),
    st.dictionaries(st.sampled_from(sorted(IGNORED_FIELDS)), json_values()),
)
def test_neither_the_order_of_fields_nor_an_ignored_one_changes_a_key(fields, ignored):
    assert KEYS.of("acme", CHAT, ignored | dict(fields)) == KEYS.of("acme", CHAT, BODY)


@given(st.lists(st.tuples(*[st.text('a",\\', max_size=3)] * 3), unique=True))
def test_no_two_tenants_models_or_prompts_spell_one_key(triples):
    keys = {
        Keys("secret", answers, normalizes=False).of(tenant, CHAT, {"prompt": prompt})
        for answers, tenant, prompt in triples
    }
    assert len(keys) == len(triples)


TEXT = st.text(min_size=1) | st.sampled_from(["data: [DONE]\n\n", '"finish_reason":"stop"'])
USAGE = {"prompt_tokens": 3, "completion_tokens": 2}
CALLS = st.fixed_dictionaries(
    {
        "id": TEXT,
        "type": st.just("function"),
        "function": st.fixed_dictionaries({"name": TEXT, "arguments": st.text()}),
    }
)
CHAT_MESSAGES = st.fixed_dictionaries(
    {"role": st.just("assistant"), "content": TEXT},
    optional={"reasoning": TEXT, "tool_calls": st.lists(CALLS, min_size=1, max_size=3)},
)
BLOCKS = st.one_of(
    st.fixed_dictionaries({"type": st.just("text"), "text": st.text()}),
    st.fixed_dictionaries({"type": st.just("thinking"), "thinking": TEXT, "signature": TEXT}),
    st.fixed_dictionaries(
        {"type": st.just("tool_use"), "input": st.dictionaries(TEXT, json_values(), max_size=2)}
    ),
)


def chat(messages):
    choices = [
        {"index": index, "logprobs": None, "finish_reason": "stop", "message": message}
        for index, message in enumerate(messages)
    ]
    envelope = {"id": "1", "object": "chat.completion", "system_fingerprint": "vllm"}
    return envelope | {"choices": choices, "usage": USAGE}


def message(blocks):
    ending = {"stop_reason": "end_turn", "stop_sequence": None}
    return {"id": "1", "content": blocks, "usage": {"output_tokens": 2}} | ending


async def fly(route, stream, cuts=()):
    """What a client that wants usage is sent, and what would be stored."""
    manner, sent = Manner(streamed=True, final_usage=True), bytearray()
    policy = SimpleNamespace(settings=ResultCacheSettings(answers=""), demands=None)
    flight, client = Flight(route, manner, policy), Client(sent)

    async def relay(flight):
        flight.begin_stream(200, [], None)
        for events in cut_up(stream.split(EVENT_END)[:-1], cuts):
            flight.write(b"".join(event + EVENT_END for event in events))
        flight.end_stream()

    flight.start(relay)
    outcome = await flight.ride(client, manner)
    return sent, outcome.body and json.loads(outcome.body)


class Client:
    answered, feeder = True, None

    def __init__(self, sent):
        self.write = sent.extend
        self.begin_stream = self.end_stream = lambda *_: None


REPLIES = {
    "chat": (CHAT, openai, st.lists(CHAT_MESSAGES, min_size=1, max_size=3).map(chat)),
    "message": (MESSAGES, anthropic, st.lists(BLOCKS, min_size=1, max_size=4).map(message)),
}


@pytest.mark.parametrize("kind", REPLIES)
@given(data=st.data(), cuts=CUTS)
async def test_a_replayed_reply_passes_whole_and_is_gathered_to_what_it_was(kind, data, cuts):
    route, form, replies = REPLIES[kind]
    reply = data.draw(replies)
    stream = form.events(reply, Manner(streamed=True, final_usage=True))
    assert await fly(route, stream, cuts) == (stream, reply)


CHAT_STREAM = openai.events(chat([{"role": "assistant", "content": "Hi"}]), Manner(streamed=True))
MESSAGE_STREAM = anthropic.events(message([{"type": "tool_use", "input": {"a": 1}}]), Manner())


@pytest.mark.parametrize(("route", "sound"), [(CHAT, CHAT_STREAM), (MESSAGES, MESSAGE_STREAM)])
@given(data=st.data(), cuts=CUTS)
async def test_a_damaged_stream_is_passed_on_as_it_came(route, sound, data, cuts):
    stream = data.draw(damaged(sound, pieces=(b"null", b"[]", b"{}", b'"', EVENT_END)))
    events = stream.split(EVENT_END)[:-1]
    sent, stored = await fly(route, stream, cuts)
    assert sent == b"".join(event + EVENT_END for event in events)
    assert not stored or route.dialect.last_event.match(events[-1] + EVENT_END)


DOCUMENTS = json_values(("pin", "other", 'a"b')).map(lambda value: json.dumps([value]))


@given(DOCUMENTS, CUTS)
def test_json_stays_json_whatever_stretches_of_it_are_masked(text, cuts):
    places = sorted({cut % (len(text) + 1) for cut in cuts})
    spans = [Span(start, end, "[X]") for start, end in zip(places[::2], places[1::2], strict=False)]
    assert is_json(replaced(text, kept_valid(text, spans, Budget(0))))


@given(st.text(), st.booleans(), st.data())
def test_a_place_in_an_unescaped_text_leads_back_to_the_same_characters(text, as_ascii, data):
    spelt = json.dumps(text, ensure_ascii=as_ascii)[1:-1]
    read = Unescaped(spelt, Budget(0))
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(text))] * 2)))
    first, last, _ = read.original(Span(start, end, ""))
    assert (read.text, json.loads(f'"{spelt[first:last]}"')) == (text, text[start:end])


@given(damaged(b'So: {"a": [{"pin": {"b": [1, "\\u0022"]}}, "{\\"pin\\": 7}"]}', pieces=(b"\\",)))
def test_a_field_is_masked_in_damaged_json_too_and_only_once(data):
    fields = Fields(["pin"])
    masked = fields.masked(data.decode(errors="replace"), set(), Budget(0))
    assert '"pin": {' not in masked
    assert fields.masked(masked, set(), Budget(0)) == masked
