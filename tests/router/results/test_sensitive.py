import copy
import json
import random

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from router.results.config import Sensitive
from router.results.sensitive import OverBudgetError, Rules

KINDS = ("email", "phone", "bank_card", "chinese_id")
PHONE, CARD, ID = "13812345678", "4111111111111111", "11010519491231002X"


def rules(**declared):
    return Rules(Sensitive(action="mask", **(declared or {"kinds": KINDS})))


def chat(content=None, choice=(), **message):
    message = {"role": "assistant", "content": content, **message}
    return {
        "id": f"chatcmpl-{PHONE}",
        "object": "chat.completion",
        "created": 1798761600,
        "model": "a@example.com",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop", **dict(choice)}],
        "usage": {"prompt_tokens": 1234, "completion_tokens": 5678},
    }


def call(arguments):
    function = {"name": "find", "arguments": arguments}
    return chat(tool_calls=[{"id": f"call-{PHONE}", "type": "function", "function": function}])


def masked(reply, **declared):
    """Also checks what must hold of all masking."""
    applied, before = rules(**declared), copy.deepcopy(reply)
    result = applied.masked(reply)
    assert reply == before
    assert result is None or (result != reply and applied.masked(result) is None)
    return result


def content(text, **declared):
    return (masked(chat(text), **declared) or chat(text))["choices"][0]["message"]["content"]


def arguments(text, **declared):
    message = (masked(call(text), **declared) or call(text))["choices"][0]["message"]
    return json.loads(message["tool_calls"][0]["function"]["arguments"])


VALUES = {
    "[email]": "a.b+c@mail.example.co.uk|o'neil@example.com|josé@example.es|ab＠example．cn",
    "[phone]": "13812345678|138 1234 5678|138-1234-5678|+86 138 1234 5678|+8613812345678"
    "|008613812345678|(+86) 13812345678|１３８１２３４５６７８|010-62345678|（010）62345678"
    "|0571 8765 4321|02162345678|+44 20 7946 0958|+33 1 23 45 67 89|+49 (0)30 123456"
    "|(415) 555-2671|415.555.2671|1-800-555-0199|+1 (415) 555-2671|400-820-8820",
    "[bank card]": "4111111111111111|4111 1111 1111 1111|5555-5555-5555-4444|3782 822463 10005"
    "|6205500000000000004|6205 5000 0000 0000 004|４１１１　１１１１　１１１１　１１１１",
    "[ID number]": f"{ID}|{ID.lower()}|440301199003071234|110105 19491231 002X",
}


@pytest.mark.parametrize(
    ("value", "label"), [(value, label) for label in VALUES for value in VALUES[label].split("|")]
)
def test_each_kind_is_masked_in_english_and_beside_chinese_characters(value, label):
    for around in ("{}", "Use {}.", "号码是{}请记下", "a\n{}, b"):
        assert content(around.format(value)) == around.format(label)


@pytest.mark.parametrize(
    "text",
    [
        "4111111111111112 fails the check",
        f"0.{CARD} and {CARD}.5 and 0.{PHONE} and +3.14159265358",
        "at 1798761600, 1798761600007, 1798761600000004 or 20270104144857",
        "2027-01-04 14:48:54 +0800, from 192.168.100.200",
        f"{PHONE}90 is too long, as is 2147483647 + 4294967296",
        "install left-pad@1.3.0, and ask @someone.else",
        "ISBN 9787111544937, 1,234,567,890 yuan",
    ],
)
def test_other_figures_are_left(text):
    assert masked(chat(text)) is None


def test_a_numbered_list_without_spaces_is_not_taken_for_decimals():
    assert content(f"如下：1.{PHONE}\n2.{CARD}") == "如下：1.[phone]\n2.[bank card]"


def test_numbers_in_a_row_are_each_masked():
    assert content(f"{PHONE} {PHONE},{CARD}") == "[phone] [phone],[bank card]"
    assert content("2027 4111 1111 1111 1111 123").endswith("[bank card] 123")
    assert content("+1 415 555 2671 415 555 2672") == "[phone]"


@pytest.mark.parametrize("before", range(4070, 4104, 2))
def test_a_number_is_found_anywhere_in_a_long_run_of_figures(before):
    assert content("7 " * (before // 2) + PHONE).endswith("7 [phone]")


def test_only_the_declared_kinds_are_masked():
    assert content(f"{PHONE} a@b.cn", kinds=("email",)) == f"{PHONE} [email]"


def test_every_text_of_a_chat_is_masked_and_its_envelope_is_not():
    def reply(text):
        choice = {"stop_reason": text}
        new = {"name": text, text: [{"id": text}], "share": 0.5}
        return chat(text, choice, reasoning=text, refusal=text, new=new) | {"prompt_text": text}

    assert masked(reply(PHONE)) == reply("[phone]")
    assert masked(chat() | {"new": [int(PHONE), 7]})["new"] == ["[phone]", 7]


def test_a_message_is_masked_in_its_thinking_text_and_tool_input():
    def reply(text, number):
        blocks = [
            {"type": "thinking", "thinking": text, "signature": PHONE},
            {"type": "text", "text": text},
            {"type": "tool_use", "id": PHONE, "name": "dial", "input": {"id": number, text: 1.5}},
        ]
        return {"id": PHONE, "type": "message", "content": blocks, "stop_sequence": text}

    assert masked(reply(PHONE, int(PHONE))) == reply("[phone]", "[phone]")


def test_completions_and_reranked_documents_are_masked_and_scores_are_not():
    def reply(text):
        result = {"index": 0, "document": {"text": text}, "relevance_score": float(f"0.{CARD}")}
        data = [{"index": 0, "label": text, "probs": [0.123456], "num_classes": 1000}]
        return {"choices": [{"text": text}], "results": [result], "data": data}

    assert masked(reply(CARD), kinds=KINDS, patterns=(r"\d{4}",)) == reply("[bank card]")


def test_a_pattern_that_matches_everything_spares_the_envelope():
    assert masked(chat("hello", {"stop_reason": 2}), patterns=(".",)) is not None
    assert masked(chat(None, {"stop_reason": 2}), patterns=(".",)) is None
    assert masked({"role": "assistant", "stop_reason": "end_turn"}, patterns=(".",)) is None
    assert masked(call("{}"), patterns=(".",)) is None


def test_tool_arguments_stay_json():
    escaped = "".join(f"\\u{ord(digit):04x}" for digit in PHONE)
    text = rf'{{"a": "x\nbob@b.cn", "b": "\ud83d\ude00{escaped}", "c": [-{PHONE}, 0.{CARD}]}}'
    expected = {"a": "x\n[email]", "b": "😀[phone]", "c": ["[phone]", float(f"0.{CARD}")]}
    assert arguments(text) == expected


def test_a_pattern_may_span_json_or_look_behind_its_escapes():
    pin = r'"pin":\s*\d+'
    assert arguments('{"pin": 42, "b": 1}', patterns=(pin,)) == {"[masked]": "[masked]", "b": 1}
    assert arguments(json.dumps({"a": "代号猎鹰"}), patterns=("猎鹰",)) == {"a": "代号[masked]"}
    assert content("工号Ｅ１２３４", patterns=(r"E\d{4}",)) == "工号[masked]"


@pytest.mark.parametrize("value", ['"a \\" }"', "-1.5e3", "true", "null", '[1, {"a": "]"}]', "{}"])
def test_a_declared_field_is_masked_at_any_depth_whatever_its_type(value):
    text = f'{{"a": [{{"salary" : {value}, "b": 2}}]}}'
    assert arguments(text, fields=("salary",)) == {"a": [{"salary": "[masked]", "b": 2}]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('A 5" disk:\n```json\n{"pay": 900}\n```', 'A 5" disk:\n```json\n{"pay": "[masked]"}\n```'),
        ('{"a": 1, "pay": "nine hun', '{"a": 1, "pay": "[masked]"'),
        ('{"pay": {"a": [1, 2', '{"pay": "[masked]"'),
        ('{"p\\u0061y": 9, "PAY": 8}', '{"p\\u0061y": "[masked]", "PAY": "[masked]"}'),
        (json.dumps({"a": '{"pay": 900}'}), json.dumps({"a": '{"pay": "[masked]"}'})),
        ('{"pay": ', '{"pay": '),
        ('{"repay": 1, "a": "pay"}', '{"repay": 1, "a": "pay"}'),
    ],
)
def test_a_declared_field_is_found_in_json_as_models_write_it(text, expected):
    assert content(text, fields=("pay",)) == expected


def test_a_fields_value_goes_from_the_rest_of_the_reply():
    answer = json.dumps({"who": {"name": "张三", "age": 42, "rank": 1}})
    reply = {"reasoning": "1. 张三的 age is 42, not 1420", **chat(answer)}
    assert masked(reply, fields=("who",))["reasoning"] == "1. [masked]的 age is [masked], not 1420"


def test_a_field_named_as_the_protocols_are_is_masked_only_in_what_the_model_wrote():
    names = ("name", "content", "id")
    assert masked(call('{"name": "Ada"}'), fields=names) == call('{"name": "[masked]"}')
    block = {"type": "tool_use", "id": "t1", "name": "find", "input": {"id": 7}}
    assert masked({"content": [block]}, fields=names) == {
        "content": [block | {"input": {"id": "[masked]"}}]
    }
    assert masked({"parsed": {"id": 7}}, fields=names) == {"parsed": {"id": "[masked]"}}


def logprobs(*alternatives):
    top = [{"token": token, "logprob": -1.0, "bytes": [49]} for token in alternatives]
    return {"logprobs": {"content": [top[0] | {"top_logprobs": top}]}, "token_ids": [1, 2]}


def test_tokens_go_when_anything_is_masked_and_only_then():
    assert masked(chat("1", logprobs("1"))) is None
    nulls = {"logprobs": None, "token_ids": None}
    assert masked(chat(PHONE, logprobs("1"))) == chat("[phone]", nulls)
    assert masked(chat("Hawk", logprobs("Hawk", "Kite")), patterns=("Kite",)) == chat("Hawk", nulls)


@pytest.mark.parametrize("name", ["prompt_logprobs", "prompt_token_ids"])
def test_a_prompt_spelled_as_tokens_counts_as_found(name):
    assert masked(chat("hi") | {name: [1]}) == chat("hi") | {name: None}
    assert masked(chat("hi", {name: [1]})) == chat("hi", {name: None})
    assert masked(chat("hi") | {name: None}) is None


def test_with_nothing_declared_nothing_is_found():
    none = Rules(Sensitive(action="mask"))
    assert (none.digest, none.masks, none.found_in(PHONE)) == (b"", False, False)
    assert none.masked(chat(PHONE) | {"prompt_token_ids": [1]}) is None


def test_the_digest_follows_the_rules_but_not_their_order():
    skipping = Rules(Sensitive(kinds=KINDS))
    different = [skipping, rules(), rules(patterns=("a",)), rules(fields=("a",))]
    assert len({one.digest for one in different}) == 4
    assert rules().digest == rules(kinds=KINDS[::-1]).digest and len(rules().digest) == 8
    assert rules().masks and not skipping.masks


def test_a_prompt_is_searched_by_the_same_rules():
    declared = rules(kinds=KINDS, patterns=("K-\\d",), fields=("pay",))
    assert all(map(declared.found_in, (f"我的身份证{ID}", "\ud800 K-1", 'Is {"pay": 9} fair?')))
    assert not declared.found_in("今天天气怎么样 [phone]")


def test_a_pattern_that_would_take_quadratic_time_is_given_up():
    text = "a" * 300_000 + " and the rest"
    with pytest.raises(OverBudgetError):
        content(text, patterns=("a*b|a",))
    assert content("aa and", patterns=("a*b|a",)) == "[masked][masked] [masked]nd"


def test_a_search_too_long_to_begin_counts_as_found():
    text = "".join(random.Random(0).choices("ab", k=500_000))
    slow = rules(patterns=("[ab]*a[ab]{900}c",))
    assert slow.found_in(text) and not slow.found_in(text[:1000])


PIECES = [*'"\\{}[]:, .-@an1\n中', PHONE, CARD, "b.cn", '"pay":', "[phone]", "\\u0031", "mask"]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
documents = st.recursive(
    texts | st.integers() | st.just(int(PHONE)) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts | st.just("pay"), inner),
    max_leaves=6,
)
patterns = st.sampled_from(["zz", "[a-z]+", r"\]\s?.", '".', r"\\.", r"\d\d", r"\b", "(?s).+"])


@settings(deadline=None, derandomize=True, max_examples=300)
@given(texts, documents, patterns, st.booleans())
def test_masking_is_idempotent_and_keeps_json_valid(text, document, pattern, escaped):
    declared = {"kinds": KINDS, "patterns": (pattern,), "fields": ("pay",)}
    written = json.dumps({"k": document}, ensure_ascii=escaped)
    try:
        assert not rules(**declared).found_in(content(text, **declared))
        assert isinstance(arguments(written, **declared), dict)
    except OverBudgetError:  # a pattern that matches each label anew
        reject()
