"""Semantic matching with the real embedder."""

import pytest

from benchmarks.semantic import hits, running_embedder

pytestmark = [pytest.mark.engine, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def embed(tmp_path_factory):
    with running_embedder(tmp_path_factory.mktemp("embedder")) as started:
        yield started


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("今天天气怎么样", "今日天气如何"),
        ("怎么清洗空调", "空调如何清洗？"),
        ("How do I renew a passport?", "How can I renew a passport?"),
        ("What is the best movie about chess?", "Which is the best film about chess?"),
    ],
)
async def test_a_request_in_other_words_hits(embed, one, other):
    assert await hits(one, other, embed)
    assert await hits(other, one, embed)


@pytest.mark.parametrize(
    ("sentence", "one", "other"),
    [
        ("How do I {} notifications on my phone?", "enable", "disable"),
        ("How do I {} dark mode?", "turn on", "turn off"),
        ("How do I {} the valve on a radiator?", "open", "close"),
        ("What is the {} time of the flight?", "arrival", "departure"),
        ("What is the {} river in the world?", "longest", "shortest"),
        ("What is {}?", "17*23", "17*24"),
        ("Will it rain in the city {}?", "today", "tomorrow"),
        ("Find me a cheap flight from {}", "Paris to Rome", "Rome to Paris"),
        ("How do I cook {}?", "rice", "brown rice"),
        ("怎么{}手机的蓝牙功能", "开启", "关闭"),
        ("怎么给文件{}", "加密", "解密"),
        ("世界上最{}的河流是哪条", "长", "短"),
        ("{}数学怎么学", "初中", "高中"),
        ("{}可以吃什么", "猫", "小猫"),
        ("帮我安排{}的旅游行程", "三天", "五天"),
        ("{}天气怎么样", "今天", "明天"),
        ("从{}的高铁要多久", "北京到南京", "南京到北京"),
    ],
)
@pytest.mark.parametrize(
    "before", [None, "", "Our family has talked about this for a long time, with little result. "]
)
async def test_a_different_request_misses_at_any_threshold(embed, before, sentence, one, other):
    frame = "{}" if before is None else before + sentence
    assert not await hits(frame.format(one), frame.format(other), embed, threshold=0)


async def test_long_texts_that_differ_only_in_their_last_line_miss(embed):
    same = "The committee met and discussed the budget. " * 114
    assert not await hits(f"{same}\nWho spoke?", f"{same}\nWhat was decided?", embed)
