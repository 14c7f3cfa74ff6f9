import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.results import chat_text, is_hit, question, status, stream_data
from tests.support.routers import CHAT, fresh_text
from tests.support.waiting import wait_for

TEXT = "word " * 300  # 500 pieces


@pytest.fixture
def slow(cached):
    """A stream lasts until the test lets it `finish`."""
    cached.pod.set(text=TEXT, seconds_per_token=0.2)
    return cached


@pytest.fixture
def threads():
    with ThreadPoolExecutor(8) as pool:
        yield pool


def finish(cached):
    cached.pod.set(seconds_per_token=0)


def outcomes(cached, text):
    return [each["outcome"] for each in cached.pod.requests() if text in each["body"]]


def lookups(cached):
    return sum(cached.router.admin.report().lookups["memory"].counts)


@contextlib.contextmanager
def begun(cached, body):
    with cached.router.stream(CHAT, body) as reply:
        lines = reply.iter_lines()
        assert next(lines).startswith("data: ")
        yield reply, lines


def test_identical_requests_share_one_call_each_in_its_own_form(slow, threads):
    body = question(text := fresh_text(24), max_tokens=1000)
    forms = [{}, {"stream": True}, {"stream": True, "stream_options": {"include_usage": True}}]
    with begun(slow, body) as (_, lines):
        before = lookups(slow)
        riders = [threads.submit(slow.ask, body | form) for form in forms]
        wait_for(lambda: lookups(slow) == before + len(forms))
        finish(slow)
        assert [line for line in lines if line][-1] == "data: [DONE]"
    replies = [rider.result() for rider in riders]
    assert [(status(r)["collapsed"], chat_text(r)) for r in replies] == [(True, TEXT)] * 3
    assert ["usage" in stream_data(reply)[-1] for reply in replies[1:]] == [False, True]
    assert outcomes(slow, text) == ["answered"]


def test_a_stream_that_joins_late_begins_at_once_and_outlives_the_first(slow):
    body = question(text := fresh_text(24), max_tokens=1000)
    with contextlib.ExitStack() as first:
        first.enter_context(begun(slow, body))
        with begun(slow, body) as (second, lines):
            assert status(second)["collapsed"]
            first.close()
            finish(slow)
            assert len([line for line in lines if line]) == len(TEXT) // 3 + 1
    assert outcomes(slow, text) == ["answered"]
    assert chat_text(slow.ask(body)) == TEXT


@pytest.mark.parametrize("stream", [False, True])
def test_when_its_last_client_leaves_a_call_is_aborted_and_nothing_is_stored(slow, stream):
    body = question(text := fresh_text(24), max_tokens=1000, stream=stream)
    with slow.router.connect(CHAT, body):
        wait_for(lambda: outcomes(slow, text))
    wait_for(lambda: outcomes(slow, text) == ["aborted"])
    finish(slow)
    assert "collapsed" not in status(reply := slow.ask(body))
    assert not is_hit(reply)


def test_another_tenant_does_not_share_a_call(slow):
    body = question(text := fresh_text(24), max_tokens=1000)
    with begun(slow, body), slow.router.stream(CHAT, body, tenant="zenith") as other:
        assert "collapsed" not in status(other)
        assert outcomes(slow, text) == ["running", "running"]


def test_who_waited_for_a_call_that_broke_off_makes_a_call_of_their_own(slow, threads):
    body = question(text := fresh_text(24), max_tokens=1000)
    slow.pod.set(cut_after_events=400)
    with begun(slow, body) as (_, lines):
        before = lookups(slow)
        rider = threads.submit(slow.ask, body)
        wait_for(lambda: lookups(slow) > before)
        finish(slow)
        assert '"error"' in [line for line in lines if line][-1]
    assert chat_text(rider.result()) == TEXT
    assert len(outcomes(slow, text)) == 2


def test_an_answer_that_was_invalidated_on_its_way_is_neither_shared_nor_stored(slow):
    body = question(text := fresh_text(24), max_tokens=1000)
    with begun(slow, body) as (_, lines):
        slow.invalidate(tenant="acme")
        with begun(slow, body) as (later, _):
            assert "collapsed" not in status(later)
        wait_for(lambda: outcomes(slow, text) == ["running", "aborted"])
        finish(slow)
        assert [line for line in lines if line][-1] == "data: [DONE]"
    assert not any(is_hit(slow.ask(body, router=r, cache_control="no-store")) for r in slow.routers)
