import time
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from minijinja import TemplateError
from tokenizers import AddedToken, Tokenizer

from inference.index import PodInfo, block_hashes, block_id
from router.prompts.prefixes import GENERATION_SECONDS, Prefixes, turn_marker
from router.prompts.template import ChatTemplate
from tests.standin.model import END, TURN, write_model
from tests.support.routers import fresh_text

PIECES = st.sampled_from([TURN, END, "<|tu", "rn|>", " ", "\n", " t", "he", "in", "你", "x" * 9])


@pytest.fixture(scope="module")
def tokenizer_file(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model")) / "tokenizer.json"


@pytest.fixture(scope="module")
def encode(tokenizer_file):
    tokenizer = Tokenizer.from_file(tokenizer_file).compile()
    return lambda text: tokenizer.encode(text, add_special_tokens=False).ids


@settings(deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 200), st.lists(PIECES, max_size=20), st.sampled_from("ab"))),
    st.sampled_from([3000, 10**6]),
)
def test_remembered_turns_give_the_blocks_of_the_whole_text(encode, edits, memory_bytes):
    prefixes, text = Prefixes(encode, TURN, 4, 10**6, memory_bytes), ""
    for kept, pieces, salt in edits:
        text = text[:kept] + "".join(pieces)
        lead = (7,) * (kept % 2)
        tokens, prompt = [*lead, *encode(text)], prefixes.of_text(text, salt, lead)
        assert prompt.tokens == len(tokens)
        assert prompt.blocks == [block_id(h) for h in block_hashes(tokens, 4, salt)]


def test_a_turn_is_forgotten_once_it_has_long_gone_unused(encode, monkeypatch):
    asked, now = [], 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    prefixes = Prefixes(lambda text: asked.append(text) or encode(text), TURN, 4, 10**6)
    prefixes.of_text("once", "a")
    for _ in range(4):
        now += GENERATION_SECONDS + 1
        for text in (f"new at {now}", "often"):
            prefixes.of_text(text, "a")
    prefixes.of_text("once", "a")
    assert (asked.count("once"), asked.count("often")) == (2, 1)


def test_only_a_chats_new_turns_are_tokenised(encode):
    asked = []
    prefixes = Prefixes(lambda text: asked.append(text) or encode(text), TURN, 16, 10**6)
    history = "".join(f"{TURN}{fresh_text(100)}{END}" for _ in range(20))
    prefixes.of_text(f"{history}{TURN}one", "salt")
    asked.clear()
    prefixes.of_text(f"{history}{TURN}two", "salt")
    assert asked == [f"{TURN}two"]


@pytest.mark.parametrize("turn_length", [10, 2000])
def test_memory_levels_off_under_prompts_that_never_repeat(encode, turn_length):
    budget = 2**20
    prefixes = Prefixes(encode, TURN, 128, 10**6, budget)
    tracemalloc.start()
    for _ in range(4 * budget // (turn_length + 1000)):
        prefixes.of_text(f"{TURN}{fresh_text(turn_length)}", "salt")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < budget * 1.1


@pytest.mark.parametrize(
    ("added", "marker"),
    [
        (AddedToken("<other>", special=True), TURN),
        (AddedToken(TURN, special=True, lstrip=True), END),
        (AddedToken(f"\n{TURN}", special=True), END),
        (AddedToken(f"{TURN}user", special=True), END),
        (AddedToken("x<|", special=True), None),
    ],
)
def test_text_is_cut_only_where_that_cannot_change_its_tokens(tokenizer_file, added, marker):
    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.add_tokens([added])
    assert turn_marker(f"{TURN}a{END}{TURN}b", tokenizer.compile()) == marker


def rendered(source, message=None):
    info = PodInfo(
        incarnation="",
        namespace="",
        block_size=16,
        max_model_len=100,
        device_blocks=1,
        host_blocks=1,
        tokenizer_digest="",
        chat_template=source,
        tool_chat_template=None,
        content_format="string",
        template_variables={},
    )
    messages = [message or {"role": "user", "content": "Hello"}]
    return ChatTemplate(info).render({"messages": messages})[0]


@pytest.mark.parametrize("number", ["2.0", "0.0", "-1.5", "1e-07", "1e+22", "2"])
def test_a_number_in_a_tool_call_is_written_as_python_writes_it(number):
    source = (
        "{% set given = messages[0].tool_calls[0].function.arguments %}{{ given | tojson }} "
        "{% for name, value in given | items %}{{ value }} {{ value | string }} "
        "{{ value | tojson }} {{ value is mapping or value is sequence or value is string }} "
        "{{ 'yes' if value else 'no' }}{% endfor %}"
    )
    arguments = f'{{"days": {number}}}'
    call = {"id": "1", "function": {"name": "weather", "arguments": arguments}}
    truth = "yes" if float(number) else "no"
    expected = f"{arguments} {number} {number} {number} False {truth}"
    assert rendered(source, {"role": "assistant", "tool_calls": [call]}) == expected


def test_a_template_sees_no_python_internals():
    names = ("messages.__class__", "messages[0].__class__", "strftime_now.__globals__")
    assert rendered("".join(f"{{{{ {name} }}}}" for name in names)) == ""


@pytest.mark.parametrize(
    "source",
    [
        "{% include 'pyproject.toml' %}",
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
    ],
)
def test_a_template_can_neither_read_files_nor_run_for_ever(source):
    with pytest.raises(TemplateError):
        rendered(source)
