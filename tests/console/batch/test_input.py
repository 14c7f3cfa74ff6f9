import codecs
import tracemalloc
from pathlib import Path

import pytest

from console.batch.order import prefix_key
from console.batch.source import Source
from tests.console.batch.files import INPUT, OUTPUT, PROGRESS, echoes, line, write

GOOD = line("good", "Hello")


def test_a_file_is_read_as_windows_saves_it_and_with_comments(batch):
    questions = ["你好", "one\u2028line\x85only"]
    text = f"# 问\r\n{line('a', questions[0])}\r\n  \r\n // b\r\n\ufeff{line('b', questions[1])}"
    INPUT.write_bytes(codecs.BOM_UTF8 + text.encode())
    assert batch()[0] == 0
    assert echoes() == questions


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (GOOD, "custom_id 'good' is also on line 1"),
        (GOOD[:-9], "ends before its JSON does"),
        (GOOD + ",", "trailing characters"),
        (f"{GOOD}\r{GOOD}", "end in CR alone"),
        ('{"messages": []}', "missing required field `custom_id`"),
        (line(7, "Hi"), "Expected `str`, got `int` - at `$.custom_id`"),
        (line("b", "Hi", method="GET"), "must be POST"),
        (line("b", "Hi", url="//127.0.0.1:1/v1/completions"), "must be one of /v1/chat"),
        (line("b", "Hi", url="/v1/completions"), "it must have prompt"),
        (line("b", "Hi", body="Hi"), "body must be an object"),
        (line("b", "Hi", body={"messages": [], "stream": True}), "cannot stream"),
        (line("b", "Hi").replace('"Hi"', "[" * 9000 + "]" * 9000), "nested too deeply"),
        (line("b", "café"), "is not UTF-8"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_is_named_with_its_cause_and_nothing_is_sent(batch, endpoint, bad, cause):
    INPUT.write_text(f"{GOOD}\n\n{bad}\n", "latin-1")
    status, said = batch()
    assert (status, endpoint.asked, list(Path().iterdir())) == (2, [], [INPUT])
    assert said.startswith("in.jsonl, line 3: ")
    assert cause in said.splitlines()[0]


def test_the_first_ten_faults_are_listed_and_the_rest_counted(batch):
    INPUT.write_text("nonsense\n" * 25)
    said = batch()[1]
    assert (said.count(", line "), "and 15 more" in said) == (10, True)


def test_a_missing_empty_or_utf16_file_is_explained(batch):
    assert batch() == (2, "in.jsonl: No such file or directory.\n")
    INPUT.write_text("\n")
    assert "has no requests" in batch()[1]
    INPUT.write_text(GOOD, "utf-16")
    assert "Save it as UTF-8" in batch()[1]


@pytest.mark.parametrize("taken", [OUTPUT, PROGRESS])
def test_someones_file_is_never_overwritten(batch, endpoint, taken):
    write(["Hi"])
    taken.write_text("My own notes.")
    status, said = batch()
    assert (status, endpoint.asked, taken.read_text()) == (2, [], "My own notes.")
    assert str(taken) in said
    assert batch("--output", "in.jsonl")[0] == 2
    assert batch("--output", "other.jsonl")[0] == 0


def test_a_file_that_appears_meanwhile_is_kept_and_so_are_the_results(batch, endpoint):
    write(["Hi"])
    endpoint.answer = lambda question: OUTPUT.touch()
    assert (batch()[0], OUTPUT.read_text()) == (2, "")
    OUTPUT.unlink()
    assert (batch()[0], echoes(), endpoint.asked) == (0, ["Hi"], ["Hi"])


def test_the_endpoint_and_the_key_must_be_given(batch, endpoint, monkeypatch):
    write(["Hi"])
    assert "no password" in batch("--url", endpoint.url.replace("//", "//me:secret@"))[1]
    assert "must be http" in batch("--url", endpoint.url.removeprefix("http://"))[1]
    monkeypatch.setenv("KEEPWARM_KEY", "kw-secret…")
    assert batch()[1] == "KEEPWARM_KEY holds a character that no key has. Copy the key again.\n"
    monkeypatch.delenv("KEEPWARM_KEY")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "Set KEEPWARM_KEY or OPENAI_API_KEY" in batch()[1]
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert "or set OPENAI_BASE_URL" in batch()[1]
    assert not endpoint.asked


def test_bodies_are_not_held_in_memory(endpoint):
    write(f"{number} " + "word " * 10_000 for number in range(100))
    tracemalloc.start()
    try:
        with INPUT.open("rb") as file:
            assert len(Source(file).lines) == 100
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < INPUT.stat().st_size / 4


def test_a_prompts_key_follows_what_the_model_sees():
    text = "All that is known about wool. " * 20
    plain = {"messages": [{"role": "user", "content": text}]}
    parts = {"seed": 1, "messages": [{"content": [{"type": "text", "text": text}], "role": "user"}]}
    longer = {"messages": [*plain["messages"], {"role": "assistant", "content": text}]}
    assert prefix_key(plain) == prefix_key(parts)
    assert prefix_key(longer).startswith(prefix_key(plain))
    assert prefix_key(plain) < prefix_key(longer)
    for apart in ({"cache_salt": "a"}, {"tools": [{"name": "a"}]}, {"model": "other"}):
        assert prefix_key(plain | apart)[:4] != prefix_key(plain)[:4]
