import signal
import time
from pathlib import Path

import pytest

from router.results.config import EntryQuery
from router.results.standing import AWAY_SECONDS
from tests.support.results import Cached, chat_text, is_hit, on_disk, question, status
from tests.support.waiting import wait_for


def stored_everywhere(cached, text="The old answer."):
    """In both replicas' memory, in Redis, and on the first one's disk."""
    cached.pod.set(text=text)
    body = question()
    cached.ask(body)
    for router in cached.routers:
        cached.wait_until_shared(body, router)
    wait_for(lambda: text.encode() in on_disk(cached.router))
    cached.pod.set(text="The new answer.")
    return body


def restart(router):
    router.kill()
    router.launch().wait()


@pytest.mark.parametrize(
    ("names", "ended"),
    [
        ({}, [0, 1, 2, 3]),
        ({"tenant": "acme"}, [0, 1]),
        ({"tag": "prices"}, [0, 2]),
        ({"tenant": "zenith", "tag": "prices"}, [2]),
        ({"key": 1}, [1]),
    ],
)
def test_an_invalidation_ends_what_it_names_and_no_more(cached, names, ended):
    asks = [(question(), t, tags) for t in ("acme", "zenith") for tags in ("a, prices", "a")]
    keys = [
        status(cached.ask(body, tenant=tenant, x_keepwarm_cache_tags=tags))["key"]
        for body, tenant, tags in asks
    ]
    assert all(is_hit(cached.ask(body, tenant=tenant)) for body, tenant, _ in asks)
    cached.invalidate(**names | ({"key": keys[names["key"]]} if "key" in names else {}))
    listed = {entry.key for entry in cached.router.admin.entries(EntryQuery())}
    assert [n for n, key in enumerate(keys) if key not in listed] == ended
    hits = [is_hit(cached.ask(body, tenant=tenant)) for body, tenant, _ in asks]
    assert [n for n, hit in enumerate(hits) if not hit] == ended
    assert all(is_hit(cached.ask(body, tenant=tenant)) for body, tenant, _ in asks)


def test_a_request_with_an_invalidated_tag_gets_no_older_answer(cached):
    body = question()
    cached.ask(body, x_keepwarm_cache_tags="first")
    assert is_hit(cached.ask(body, x_keepwarm_cache_tags="late"))
    (entry,) = cached.router.admin.entries(EntryQuery(tag="first"))
    assert (entry.hits, entry.tenant, entry.tier) == (1, "acme", "memory")
    cached.invalidate(tag="late")
    assert not is_hit(cached.ask(body, x_keepwarm_cache_tags="late"))


def test_a_shorter_time_to_live_applies_to_what_is_stored(cached):
    body = question()
    cached.ask(body)
    cached.set(ttl_seconds=0.001)
    assert not is_hit(cached.ask(body))


def test_a_new_model_ends_every_answer_and_old_pods_add_none(cached):
    body = stored_everywhere(cached)
    cached.set(answers="second")
    assert [status(cached.ask(body)).keys() for _ in range(2)] == [{"fwd", "key"}] * 2


def test_entries_come_back_from_disk_after_a_kill_once_the_replica_is_confirmed(breakable, service):
    body = stored_everywhere(breakable)
    service.redis.stop()
    # Bytes in the files may be yet to be committed.
    wait_for(
        lambda: any(s.tier == "disk" and s.entries for s in breakable.router.admin.report().spaces)
    )
    restart(breakable.router)
    assert status(breakable.ask(body)) == {"fwd": "bypass", "detail": "unconfirmed"}
    assert breakable.router.admin.state().unconfirmed
    breakable.router.push()
    hit = breakable.wait_until_shared(body, breakable.router)
    assert (status(hit)["detail"], chat_text(hit)) == ("disk", "The old answer.")
    assert status(breakable.ask(body))["detail"] == "memory"


def test_an_invalidation_reaches_a_replica_and_a_redis_that_were_down(breakable, service):
    body, (away, other) = stored_everywhere(breakable), breakable.routers
    away.kill()
    with service.redis.frozen():
        breakable.invalidate(only=[other])
    away.launch().wait()
    breakable.announce()
    wait_for(lambda: not away.admin.state().unconfirmed)
    replies = [breakable.ask(body, router=router) for router in (away, other)]
    assert list(map(chat_text, replies)) == ["The new answer."] * 2
    wait_for(lambda: b"The old answer." not in on_disk(away), seconds=40)


def test_a_replica_that_was_frozen_does_not_answer_from_what_it_remembers(service):
    pods = service.pods("a", cache=False)
    frozen, other = service.router(pods, patient=False), service.router(pods)
    cached = Cached([frozen, other], pods[0], [service.redis.url])
    body = stored_everywhere(cached)
    frozen.process.send_signal(signal.SIGSTOP)
    time.sleep(AWAY_SECONDS)
    cached.invalidate(only=[other])
    with frozen.connect("/v1/chat/completions", body) as waiting:
        frozen.process.send_signal(signal.SIGCONT)
        assert b"The new answer." in waiting.recv(2**16)


def test_a_replica_that_no_push_reaches_learns_from_redis_that_it_is_behind(breakable):
    body, (cut_off, other) = stored_everywhere(breakable), breakable.routers
    breakable.routers = [other]
    breakable.invalidate()
    breakable.announce()
    wait_for(lambda: cut_off.admin.state().unconfirmed)
    assert chat_text(breakable.ask(body, router=cut_off)) == "The new answer."


def test_with_strong_consistency_a_hit_that_cannot_be_confirmed_is_a_miss(breakable, service):
    body, (cut_off, other) = stored_everywhere(breakable), breakable.routers
    unconfirmed = {"fwd": "miss", "detail": "unconfirmed"}
    breakable.set(strong=True)
    assert status(breakable.ask(body)) == unconfirmed
    breakable.announce()
    assert is_hit(breakable.ask(body))

    breakable.routers = [other]
    breakable.invalidate()
    breakable.announce()
    assert status(breakable.ask(body, router=cut_off)) == unconfirmed
    assert [is_hit(breakable.ask(body, router=other)) for _ in range(2)] == [False, True]
    with service.redis.frozen():
        assert status(breakable.ask(body, router=other)) == unconfirmed


def test_switching_the_cache_off_empties_the_disk(breakable):
    body = stored_everywhere(breakable)
    breakable.router.push(result_cache=None)
    assert "Cache-Status" not in breakable.ask(body).headers
    wait_for(lambda: not any(Path(breakable.router.config.results_folder).iterdir()))


def test_the_report_counts_lookups_and_tokens_by_tenant(breakable):
    body = question()
    for _ in range(3):
        usage = breakable.ask(body).json()["usage"]
    breakable.ask(question(temperature=1), tenant="zenith")
    tenants = breakable.router.admin.report().tenants
    acme = tenants["acme"]
    assert (acme.missed, acme.memory, acme.bypassed, tenants["zenith"].bypassed) == (1, 2, 0, 1)
    assert acme.prompt_tokens_saved == 2 * usage["prompt_tokens"]
    assert acme.answer_tokens_saved == 2 * usage["completion_tokens"]
