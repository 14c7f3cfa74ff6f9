import json
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deployments.prompts import pasted

BODY = {"stream": True, "messages": [{"role": "user", "content": 'It\'s "$5" \\ 你好\nBye'}]}
JSON = json.dumps(BODY, ensure_ascii=False)
CURL = "curl http://127.0.0.1/v1/chat/completions \\\n  -H 'Authorization: Bearer kw-key' \\\n "


def escaped(text, specials):
    return "".join(f"\\{each}" if each in specials else each for each in text)


FORMS = {
    "JSON": JSON,
    "saved on Windows": "\ufeff" + json.dumps(BODY, indent=2).replace("\n", "\r\n") + "\r\n",
    "cut from a list": f"  {JSON},",
    "a line break in a string": JSON.replace("\\n", "\n"),
    "fenced": f"```json\n{JSON}\n```",
    "as Python prints it": repr(BODY),
    "as a log has it": json.dumps(JSON),
    "a batch line": json.dumps({"custom_id": "1", "url": pasted.CHAT, "body": BODY}),
    "curl": f"{CURL} -d {shlex.quote(JSON)}",
    "curl after a prompt": f"$ {CURL} --json {shlex.quote(JSON)} | jq .",
    "curl with double quotes": CURL + ' --data "' + escaped(JSON, '\\"$') + '"',
    "curl from a browser": CURL + " --data-raw $'" + escaped(JSON, "\\'") + "'",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_body_is_read_however_it_was_copied(form):
    assert pasted.read(FORMS[form]) == pasted.Request(pasted.CHAT, BODY)


@pytest.mark.parametrize(
    "text",
    ["Hello \n", "[12:00] You are kind.", "{name}, hello", '"Quoted," it said.', "curl is a tool."],
)
def test_plain_text_stays_as_it_is(text):
    assert pasted.read(text) == text


@pytest.mark.parametrize(
    ("body", "path"),
    [
        (BODY["messages"], pasted.CHAT),
        ({"prompt": "Hi"}, pasted.COMPLETIONS),
        ({"input": "Hi"}, pasted.RESPONSES),
        (BODY | {"system": "Be kind."}, pasted.MESSAGES),
        (BODY | {"tools": [{"name": "a", "input_schema": {}}]}, pasted.MESSAGES),
        ({"messages": [{"role": "user", "content": [{"type": "tool_result"}]}]}, pasted.MESSAGES),
    ],
)
def test_the_route_follows_from_the_body(body, path):
    assert pasted.read(json.dumps(body)).path == pasted.read(body).path == path


def test_keys_keep_their_order_and_the_model_is_left_out():
    read = pasted.read('{"model": "another", "prompt": "Hi", "b": 1, "a": 2}')
    assert read.as_json() == '{"prompt":"Hi","b":1,"a":2}'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "Paste a request"),
        ('{"messages":\n  [oops]}', "Line 2, column 4"),
        ("{messages: []}", "Line 1, column 2"),
        ('{"model": "bot"}', "no messages, prompt or input"),
        ('{"prompt": "\\ud800"}', "cannot carry"),
        (f"{CURL} -d '\"\\ud800\"'", "cannot carry"),
        ('{"prompt": ' + "[" * 100_000, "nested too deeply"),
        (f"{CURL} -d @body.json", "Paste the body itself"),
        ("a" * 500_001, "the most is 500,000"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        pasted.read(text)


@pytest.mark.filterwarnings("ignore:.*invalid escape sequence")
@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(FORMS.values())), st.integers(0, 250), st.text(max_size=3))
def test_a_damaged_paste_is_read_or_refused_in_a_sentence(text, at, damage):
    try:
        read = pasted.read(text[:at] + damage + text[at + 1 :])
    except ValueError as refusal:
        assert str(refusal).endswith(".")
    else:
        assert isinstance(read, str) or json.loads(read.as_json())
