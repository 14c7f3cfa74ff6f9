import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from router.results.prose import LONGEST, normalized


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What is  the capital of France?", " what is the capital of France ?\n"),
        ("What Is The answer?", "what is the answer?"),
        ("Hello. Please answer!  Thanks", "hello. please answer! thanks"),
        ("I need help", "i need help"),
        ("First line. \n\nSecond line", "first line.\n\nsecond line"),
        ("What’s “new” here…", 'what\'s "new" here...'),
        ("Hello，world！", "hello,\u00a0world!"),
        ("你好，今天天气怎么样？", "你好,今天天气怎么样?"),
        ("你好，世界。", "你好, 世界."),
        ("请问：北京（首都）多大？", "请问:北京(首都)多大?"),
        ("What is  C#?", "what is C#?"),
        ("Explain  `a  = B`  briefly", "explain `a  = B` briefly"),
        ("Read  this:\n```py\nif A:\n    b()\n```", "read this:\n```py\nif A:\n    b()\n```"),
        ("Summarise  https://example.com/A?b=1", "summarise https://example.com/A?b=1"),
    ],
)
def test_prose_typed_differently_is_the_same(one, other):
    assert normalized(one) == normalized(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What is 2²?", "What is 22?"),
        ("What is 1.5 doubled?", "What is 15 doubled?"),
        ("Add 1，000", "Add 1,000"),
        ("Add 1, 000", "Add 1,000"),
        ("把1.5加倍", "把1。5加倍"),
        ("What is ５?", "What is 5?"),
        ("Teach me C#", "Teach me C"),
        ("Tell me about US", "Tell me about us"),
        ("US history", "us history"),
        ("WHO said so?", "Who said so?"),
        ("I like Polish remover", "I like polish remover"),
        ("Ask Mr. Brown", "Ask Mr. brown"),
        ("Convert 5 mW", "Convert 5 MW"),
        ("Mg in a tablet", "mg in a tablet"),
        ("UserName is unset", "userName is unset"),
        ("Config.load fails", "config.load fails"),
        ("User_id is unset", "user_id is unset"),
        ("Http://example.com/A", "Http://example.com/a"),
        ("Open /srv/My  Files", "Open /srv/My Files"),
    ],
)
def test_numbers_acronyms_names_and_identifiers_stay_apart(one, other):
    assert normalized(one) != normalized(other)


@pytest.mark.parametrize(
    "text",
    [
        "if a:\n    Go  on\nStop",
        "    Total  plus one",
        "Total  = 1",
        "Foo(a,  b)",
        "Import os",
        "From os  import path",
        "Select  a From b",
        "echo a  b",
        "Tar  -xf a",
        "Why does [1，2] fail？",
        "Name:\n  First: a",
        "Name  Age\nAlice 30",
        "Name  Age\n\nBob   30",
        "姓名\u3000年龄\n张三\u3000三十",
        "| A  | b |",
        "A\tb  c",
        "*  *  *",
        "How many spaces are in a  b?",
        "Is This in title case?",
        "Repeat after me: Hello  there",
        "这句话的标点对吗：你好,世界。",
        "Null  \0 inside",
        "Too  long " + "x" * LONGEST,
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_code_layouts_and_questions_about_the_wording_are_left_alone(text):
    assert normalized(text) == text


@pytest.mark.parametrize(
    "literal",
    [
        "`A.  The，b`",
        "``A `  The b``",
        '"Hello.  The，b"',
        "'It's  The，b'",
        "「你好，  世界」",
        "```\nHello?  The，b\n```",
        "~~~\nHello?  The，b\n~~~",
        "````\n```\na\n```\nHello?  The，b\n````",
        "```\nNever  closed，",
    ],
)
def test_a_literal_is_kept_while_the_prose_before_it_is_folded(literal):
    assert normalized(f"Look  at {literal}") == f"look at {literal}"


@settings(deadline=None, derandomize=True, database=None)
@given(st.text("aAbI1²好 \n.,，。?？（）'\"“”`~:/\0"))
def test_no_letter_or_digit_is_ever_added_lost_or_moved(text):
    def letters(of):
        return [character.lower() for character in of if character.isalnum()]

    assert letters(normalized(text)) == letters(text)
