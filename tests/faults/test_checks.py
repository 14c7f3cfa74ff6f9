"""The run is worth only as much as its checks, so each is shown a fault that it must catch."""

import json

import httpx2
import pytest

from tests.faults.growth import MIB, Growth
from tests.faults.rig import Trial
from tests.faults.traffic import CHAT, MESSAGES, Ending, Outcome, judge_stream

pytestmark = pytest.mark.quick

DONE, STOP = "data: [DONE]", 'data: {"type": "message_stop"}'
ERROR = 'data: {"error": {"message": "Pod a failed."}}'


def said(text):
    return (
        f"data: {json.dumps({'choices': [{'delta': {'content': text}}], 'delta': {'text': text}})}"
    )


def broken_after(*lines):
    yield from lines
    raise httpx2.ReadError("reset")


@pytest.mark.parametrize(
    ("route", "lines", "ending"),
    [
        (CHAT, [said("ab"), said("c"), DONE], Ending.RIGHT),
        (CHAT, [said("xyz"), DONE], Ending.WRONG),
        (CHAT, [said("ab"), DONE], Ending.WRONG),
        (MESSAGES, [said("ab"), STOP], Ending.WRONG),
        (CHAT, [said("ab")], Ending.WRONG),
        (CHAT, [said("x"), ERROR], Ending.WRONG),
        (MESSAGES, [said("ab"), ERROR], Ending.ERROR_EVENT),
        (CHAT, [ERROR, DONE], Ending.REFUSED),
        (CHAT, broken_after(said("ab")), Ending.CUT),
        (CHAT, broken_after(), Ending.DROPPED),
    ],
)
def test_a_stream_is_right_only_with_the_whole_text_and_its_end(route, lines, ending):
    assert judge_stream(route, lines, "abc").ending == ending


def test_only_the_endings_that_a_fault_must_cause_are_excused():
    outcomes = [Outcome(Ending.ERROR_EVENT), Outcome(Ending.REFUSED, "502")]
    trial = Trial("planted", outcomes=[*outcomes, Outcome(Ending.RIGHT, resent=True)])
    assert trial.violations([Ending.ERROR_EVENT]) == [
        "1 × refused: 502",
        "1 × had to be sent again",
    ]


def test_a_routers_end_excuses_only_connections_from_before_it():
    resent = [Outcome(Ending.RIGHT, resent=True, connected_at=at) for at in (0, 9, 11)]
    trial = Trial("planted", began=10, outcomes=resent)
    assert trial.violations([Ending.CUT]) == ["1 × a new connection broke"]


@pytest.mark.parametrize(
    ("sample", "is_flat"),
    [
        (lambda n: (min(n, 200) * MIB, 20 + n % 3), True),
        (lambda n: (100 * MIB + n * 10_000, 20), False),
        (lambda n: (100 * MIB, 20 + n // 60), False),
    ],
)
def test_a_leak_is_told_from_a_cache_that_fills(sample, is_flat):
    assert Growth.of([sample(n) for n in range(900)]).is_flat == is_flat
