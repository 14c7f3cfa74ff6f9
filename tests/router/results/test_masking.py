import pytest

from router.results.config import Sensitive
from tests.support.results import chat_text, is_hit, on_disk, question, status
from tests.support.waiting import wait_for

PHONE, ID_NUMBER = "13812345678", "11010519491231002X"
TEXT = f"电话{PHONE}，身份证{ID_NUMBER}。"
MASK = Sensitive(action="mask", kinds=("phone", "chinese_id"))


def stored_bytes(breakable, redis):
    strings = [key for key in redis.call("KEYS", "*") if redis.call("TYPE", key) == b"string"]
    return on_disk(breakable.router), b"".join(redis.call("GET", key) or b"" for key in strings)


@pytest.mark.parametrize("stream", [False, True])
def test_the_first_answer_is_masked_as_the_hits_are_and_no_tier_has_the_values(
    breakable, service, stream
):
    breakable.set(sensitive=MASK)
    breakable.pod.set(text=TEXT)  # in pieces of three characters
    body = question(stream=stream)
    first, hit = breakable.ask(body), breakable.ask(body)
    assert is_hit(hit)
    assert chat_text(first) == chat_text(hit)
    assert chat_text(first).startswith("电话[")
    assert not any(character.isdigit() for character in chat_text(first))
    wait_for(lambda: all("电话".encode() in t for t in stored_bytes(breakable, service.redis)))
    stored = b"".join(stored_bytes(breakable, service.redis))
    assert PHONE.encode() not in stored
    assert ID_NUMBER.encode() not in stored


def test_an_answer_is_masked_also_while_the_cache_cannot_be_used(cached):
    cached.set(sensitive=MASK, strong=True)  # and no generation is announced
    cached.pod.set(text=TEXT)
    reply = cached.ask(question(stream=True))
    assert status(reply)["detail"] == "unconfirmed"
    assert PHONE not in chat_text(reply)


@pytest.mark.parametrize("stream", [False, True])
def test_by_default_such_an_answer_is_served_whole_and_left_out(cached, stream):
    cached.set(sensitive=Sensitive(kinds=("phone",), patterns=(r"ORD-\d+",)))
    for text, is_kept in ((TEXT, False), ("See ORD-17.", False), ("Nothing here.", True)):
        cached.pod.set(text=text)
        body = question(stream=stream)
        first, second = cached.ask(body), cached.ask(body)
        assert (chat_text(first), chat_text(second), is_hit(second)) == (text, text, is_kept)


def test_new_rules_apply_to_what_is_already_stored(breakable, service):
    harmless, telling = question(), question()
    breakable.ask(harmless)
    breakable.pod.set(text=TEXT)
    breakable.ask(telling)
    wait_for(lambda: all(PHONE.encode() in t for t in stored_bytes(breakable, service.redis)))

    breakable.set(sensitive=MASK)
    assert PHONE not in chat_text(breakable.ask(telling))
    assert is_hit(breakable.ask(harmless))
    wait_for(lambda: PHONE.encode() not in b"".join(stored_bytes(breakable, service.redis)), 40)

    breakable.set(sensitive=Sensitive())
    assert chat_text(breakable.ask(telling)) == TEXT


def test_a_tag_with_a_declared_value_is_refused(cached):
    cached.set(sensitive=MASK)
    reply = cached.ask(question(), x_keepwarm_cache_tags=f"user:{PHONE}")
    assert (reply.status_code, PHONE in reply.text) == (400, False)


@pytest.mark.parametrize(("action", "expected"), [("mask", 502), ("skip", 200)])
def test_an_answer_that_cannot_be_searched_in_time_is_not_stored(cached, action, expected):
    cached.set(sensitive=Sensitive(action=action, patterns=("a*b|a",)))
    choice = {"index": 0, "message": {"content": "a" * 300_000}, "finish_reason": "stop"}
    cached.pod.set(script={"whole": {"choices": [choice]}})
    reply = cached.ask(question())
    assert (reply.status_code, "stored" in status(reply)) == (expected, False)


def test_a_pattern_that_would_backtrack_for_ever_does_not_hold_an_answer_up(cached):
    cached.set(sensitive=Sensitive(action="mask", patterns=("(a+)+$",)))
    cached.pod.set(text="a" * 3000 + "!")
    assert chat_text(cached.ask(question(max_tokens=2000))) == "a" * 3000 + "!"
