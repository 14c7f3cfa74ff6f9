import hashlib

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from router.results.near.alignment import claims
from router.results.near.meaning import Meaning, bands, describe, similarity
from router.results.near.wording import read


class Gullible:
    """An embedder to which all texts mean the same, but for the strangers."""

    def __init__(self, *strangers):
        self.strangers = strangers
        self.calls = []

    async def __call__(self, texts):
        self.calls.append(texts)
        return [np.array([0.6, 0.8] if t in self.strangers else [1, 0], np.float32) for t in texts]


async def score(one, other, embed, threshold=0.9):
    asked, stored = await describe(one, embed), await describe(other, embed)
    embed.calls.clear()
    return await similarity(asked, stored, threshold, embed)


async def meaning_of(vector):
    async def embed(_):
        return [np.asarray(vector / np.linalg.norm(vector), np.float32)]

    return await describe("text", embed)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("今天天气怎么样", "今日天气如何"),
        ("怎么清洗空调", "空调如何清洗？"),
        ("这款手机能不能防水", "请问这个手机可以防水吗"),
        ("How do I boil an egg?", "Can you tell me how to boil eggs"),
        ("Why can't I sleep?", "why cannot I sleep"),
        ("What's the tallest tower in Paris?", "Which is the tallest tower of Paris?"),
        ("Trains from Paris to Rome", "Trains to Rome from Paris"),
        ("Name three rivers", "Please name 3 rivers."),
    ],
)
async def test_a_difference_in_grammar_alone_hits_without_another_call(one, other):
    embed = Gullible()
    assert await score(one, other, embed) == await score(other, one, embed) == 1
    assert not embed.calls


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What is 17*23?", "What is 17*24?"),
        ("Which port is HTTP on?", "Which port is HTTPS on?"),
        ("Which port is http on?", "Which port is https on?"),
        ("Is 100 Mbps fast?", "Is 100 MBps fast?"),
        ("How do I install Windows?", "How do I install a window?"),
        ("Where was he born and when did he die?", "When was he born and where did he die?"),
        ("一个半小时是多少分钟", "半个小时是多少分钟"),
        ("What is 17*23?", "What is 17+23?"),
        ("What is 8/2?", "What is 2/8?"),
        ("What is 5!", "What is 5?"),
        ("What is -5 squared?", "What is 5 squared?"),
        ("Round 1.5", "Round 15"),
        ("Expand (x+y)*z", "Expand x+y*z"),
        ("Convert 5 mW", "Convert 5 MW"),
        ("Teach me C#", "Teach me C"),
        ("Tell me about US", "Tell me about us"),
        ("Describe plan A", "Describe the plan"),
        ("Describe the king of Spain", "Describe the king of Sweden"),
        ("安排三天的行程", "安排五天的行程"),
        ("订十一张票", "订十张票"),
        ("Weather today", "Weather tomorrow"),
        ("上个月的收入", "这个月的收入"),
        ("给哥哥买什么", "给弟弟买什么"),
        ("Why does it work?", "Why doesn't it work?"),
        ("我想去", "我不想去"),
        ("Buy tea and not milk", "Buy milk and not tea"),
        ("Turn on the light", "Turn off the light"),
        ("How do I check in?", "How do I check?"),
        ("Wake me in 5", "Wake me at 5"),
        ("Trains to Rome", "Trains in Rome"),
        ("Fly from Paris to Rome", "Fly from Rome to Paris"),
        ("A to B", "B to A"),
        ("Do cats chase dogs?", "Do dogs chase cats?"),
        ("Who likes me?", "Who do I like?"),
        ("A recipe for rice cake", "A recipe for cake rice"),
        ("北京到南京的车票", "南京到北京的车票"),
        ("北京广州的车票", "广州北京的车票"),
        ("为什么鲸是鱼", "鱼为什么是鲸"),
        ("Where is my parcel?", "Where is her parcel?"),
        ("Why did it start?", "When did it start?"),
        ("Who is the mayor?", "Who was the mayor?"),
        ("How do you feel?", "How do I feel?"),
        ("What is this error?", "What is an error?"),
        ("She is a doctor", "She has a doctor"),
        ("Can I resign?", "Should I resign?"),
        ("How do I enable it in the app?", "How do I disable it in the app?"),
        ("Is the employer liable?", "Is the employee liable?"),
        ('Define "the end"', 'Define "an end"'),
        ("Improve this: he is a cook", "Improve this: he is the cook"),
        ("Improve this\nhe is a cook", "Improve this\nhe is the cook"),
        ("怎么开启蓝牙", "蓝牙怎么关闭"),
        ("Hello", "Goodbye"),
        pytest.param("Read " + "+" * 300, "Please read " + "+" * 300, id="too many terms"),
    ],
)
async def test_the_wording_rules_a_match_out_whatever_the_embedder_thinks(one, other):
    embed = Gullible()
    assert await score(one, other, embed) is await score(other, one, embed) is None
    assert not embed.calls


@pytest.mark.parametrize(
    ("one", "other", "doubted"),
    [
        ("How do I fix a tap in a shed?", "How do I mend a tap in a shed?", "mend"),
        ("How do I fix a tap in a shed?", "How do I mend a tap in a shed?", "mend tap"),
        ("How do I cook rice in a pan?", "How do I cook brown rice in a pan?", "cook brown rice"),
        ("怎么开启蓝牙", "怎么关闭蓝牙", "关闭"),
    ],
)
async def test_other_words_are_put_to_the_embedder_in_one_call(one, other, doubted):
    agreeing = Gullible()
    assert await score(one, other, agreeing) == 1
    assert len(agreeing.calls) == 1
    assert await score(one, other, Gullible(doubted)) is None


async def test_the_threshold_applies_to_the_cosine_of_the_whole_texts():
    embed = Gullible("Name a river")
    assert await score("Name a river", "Name the river", embed, 0.7) is None
    assert await score("Name a river", "Name the river", embed, 0.5) == pytest.approx(0.6, abs=0.01)


@pytest.mark.parametrize(
    "text",
    ["word " * 1000 + "\nWhy?", "字" * 200, "Fix ```a```", "x = 1", "Translate a cat", "17*23", ""],
    ids=lambda text: ascii(text[:20]),
)
async def test_a_long_text_code_and_a_question_about_wording_are_not_embedded(text):
    embed = Gullible()
    assert await describe(text, embed) is None
    assert not embed.calls


async def test_vectors_of_two_embedders_never_match():
    one, other = await meaning_of(np.ones(4)), await meaning_of(np.ones(8))
    assert await similarity(one, other, 0, Gullible()) is None


@pytest.mark.parametrize("dimensions", [384, 1024])
async def test_near_vectors_share_a_band_and_far_ones_do_not(dimensions):
    shared = {0.3: 0, 30: 0}
    for vector, noise in np.random.default_rng(0).normal(size=(100, 2, dimensions)):
        own = set(bands(await meaning_of(vector)))
        for distance in shared:
            shared[distance] += bool(own & set(bands(await meaning_of(vector + distance * noise))))
    assert shared[0.3] >= 95
    assert shared[30] <= 5


def test_stored_meanings_keep_their_bands_in_every_release():
    packed = msgspec.msgpack.encode(["text", bytes(range(256))])
    found = bands(msgspec.msgpack.decode(packed, type=Meaning))
    assert len(set(found)) == 16
    assert hashlib.sha256(b"".join(found)).hexdigest()[:16] == "96a957be3729ba2f"


_PIECES = ["a", "I", "to", "not", "Rome", "cat", "dogs", "5", "猫", "不", "给", *" \n:-'\"(?"]
_TEXTS = st.lists(st.sampled_from(_PIECES)).map(" ".join)


@settings(deadline=None, derandomize=True, database=None)
@given(_TEXTS, _TEXTS)
def test_no_text_makes_an_empty_phrase_which_the_embedder_would_refuse(one, other):
    assert all(claim.one and claim.other for claim in claims(read(one), read(other)) or ())
