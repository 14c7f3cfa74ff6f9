import threading
from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone

from deployments import snapshots
from deployments.models import Invalidation, Pod, ResultGeneration, SecurityGroup, Service, Status
from deployments.results import generations, invalidation
from tests.console.replicas import KEY

BOT = "/api/v1/workspaces/default/services/bot/"
INVALIDATE = f"{BOT}result-cache/invalidate/"
PAGE = "/workspaces/default/services/bot/result-cache/"


def stored():
    return snapshots.store(Service.objects.get()).result_cache


def named(settings):
    return [(each.tenant, each.tag, each.key) for each in settings.invalidations]


def test_the_replicas_have_it_by_the_time_of_the_reply(api, routers):
    reply = api.send("post", INVALIDATE, {"tenant": " acme ", "tag": "faq:v2"}).json()
    assert (reply["acknowledged"], reply["unacknowledged"]) == ([r.name for r in routers], [])
    for router in routers:
        assert named(router.settings) == [("acme", "faq:v2", None)]
        assert router.settings.generation == reply["generation"] > router.settings.floor
    assert "with tenant acme and tag faq:v2" in api.get(f"{BOT}events/").text


def test_an_empty_mapping_raises_the_floor_which_covers_all_before_it(api, routers):
    first = api.send("post", INVALIDATE, {"tag": "faq"}).json()["generation"]
    second = api.send("post", INVALIDATE, {}).json()["generation"]
    assert routers[0].settings.floor == second > first
    assert named(routers[0].settings) == []


@pytest.mark.parametrize(
    "typed",
    [KEY, KEY.upper(), f'"{KEY}"', f' key="{KEY}"', f'keepwarm; hit; key="{KEY}"; ttl=9'],
)
def test_a_key_is_taken_as_cache_status_shows_it(api, cached, typed):
    api.send("post", INVALIDATE, {"key": typed})
    assert named(stored()) == [(None, None, KEY)]


@pytest.mark.parametrize(
    "body",
    [
        *("", "null", "[]", '"all"', '{"tennant": "acme"}', '{"all": true}', '{"tenant": null}'),
        *('{"tenant": ""}', '{"tenant": " "}', '{"tenant": ["a"]}', '{"tenant": "a\\u0000"}'),
        *('{"tenant": "\\ud800"}', '{"tag": "a,b"}', '{"tag": false}', '{"key": "0123"}'),
        f'{{"key": "{KEY}0"}}',
        f'{{"key": "key={KEY}; key={KEY[::-1]}"}}',
        '{"tenant": "acme", "key": null}',
    ],
)
def test_nothing_unclear_is_taken_for_everything(api, cached, body):
    assert api.generic("POST", INVALIDATE, body, "application/json").status_code == 400
    assert stored().generation == 0


def test_a_tenant_in_the_address_is_not_overlooked(api, cached):
    assert api.send("post", f"{INVALIDATE}?tenant=acme", {}).status_code == 400
    assert stored().generation == 0


def test_a_replica_that_is_down_is_named_and_told_when_it_is_back(api, cached, routers):
    routers[0].is_down = True
    reply = api.send("post", INVALIDATE, {"tenant": "acme"}).json()
    assert reply["acknowledged"] == [routers[1].name]
    assert reply["unacknowledged"] == [routers[0].name]
    assert routers[0].name in cached.events.filter(warning=True).get().message

    routers[0].is_down = False
    snapshots.publish(cached)
    assert named(routers[0].settings) == [("acme", None, None)]


def test_replicas_are_pushed_to_side_by_side(cached, routers):
    both_are_asked = threading.Barrier(2, timeout=60)
    for router in routers:
        router.before_answering = both_are_asked.wait
    assert all(snapshots.publish(cached).values())


def test_a_snapshot_is_pushed_again_only_to_a_replica_that_is_unconfirmed(cached, routers):
    snapshots.publish(cached)
    routers[0].unconfirmed = True
    snapshots.publish(cached)
    assert [len(router.pushed) for router in routers] == [2, 1]


def as_a_pass_does(heard):
    service = Service.objects.get()
    return snapshots.keep_published(service, list(service.pods.all()), heard)


def test_a_pass_asks_again_only_the_replicas_that_were_not_heard_to_be_current(cached, routers):
    heard, asked = snapshots.publish(cached), []
    for router in routers:
        router.before_answering = partial(asked.append, router.name)
    assert as_a_pass_does({routers[0].name: heard[routers[0].name]}) == heard
    assert asked == [routers[1].name]


def test_a_pass_publishes_a_change_that_no_action_has(cached, routers):
    heard = snapshots.publish(cached)
    SecurityGroup.objects.update(sources=["10.0.0.0/8"])
    as_a_pass_does(heard)
    assert [router.pushed[-1].allowed_sources for router in routers] == [("10.0.0.0/8",)] * 2


def test_a_pass_prunes_an_invalidation_that_has_expired(api, cached, routers):
    old = api.send("post", INVALIDATE, {"tag": "old"}).json()["generation"]
    heard = snapshots.publish(cached)
    Invalidation.objects.update(at=timezone.now() - timedelta(minutes=61))
    as_a_pass_does(heard)
    assert (routers[0].settings.floor, named(routers[0].settings)) == (old, [])


def test_it_counts_while_the_service_is_stopped_and_while_the_cache_is_off(api, routers):
    floor = api.send("post", INVALIDATE, {}).json()["generation"]
    api.send("post", f"{BOT}stop/")
    Pod.objects.update(status=Status.STOPPED)
    assert api.send("post", INVALIDATE, {"tag": "a"}).json()["unacknowledged"] == []
    api.send("patch", BOT, {"result_cache": {"enabled": False}})
    assert stored() is None
    api.send("post", INVALIDATE, {"tag": "b"})
    api.send("patch", BOT, {"result_cache": {"enabled": True}})
    assert (stored().floor, named(stored())) == (floor, [(None, "a", None), (None, "b", None)])


def test_a_service_that_is_being_deleted_refuses(api, cached):
    api.delete(BOT)
    assert api.send("post", INVALIDATE, {}).status_code == 409


def test_generations_rise_after_the_database_is_restored_or_the_clock_set_back(api, cached):
    lost = api.send("post", INVALIDATE, {}).json()["generation"]
    ResultGeneration.objects.update(number=1, floor=1)
    assert api.send("post", INVALIDATE, {}).json()["generation"] > lost
    ResultGeneration.objects.update(number=2 * lost)
    assert api.send("post", INVALIDATE, {}).json()["generation"] > 2 * lost


def test_an_edit_begins_a_generation_so_that_a_replica_that_missed_it_can_tell(api, cached):
    api.send("patch", BOT, {"result_cache": {"sensitive_kinds": ["email"]}})
    assert stored().generation > stored().floor == 0


def test_many_invalidations_push_no_other_event_out(api, cached):
    cached.note("A pod crashed.")
    for number in range(invalidation.KEPT_EVENTS + 2):
        api.send("post", INVALIDATE, {"tag": str(number)})
    messages = [event.message for event in cached.events.all()]
    assert sum(each.startswith("Invalidated") for each in messages) == invalidation.KEPT_EVENTS
    assert "A pod crashed." in messages


def test_repeating_an_invalidation_replaces_it(api, cached):
    for tag in "aba":
        generation = api.send("post", INVALIDATE, {"tag": tag}).json()["generation"]
    assert [each.tag for each in stored().invalidations] == ["b", "a"]
    assert stored().invalidations[-1].generation == generation


def test_the_floor_stands_in_for_invalidations_older_than_the_ttl(api, cached):
    old = api.send("post", INVALIDATE, {"tag": "old"}).json()["generation"]
    api.send("post", INVALIDATE, {"tag": "new"})
    Invalidation.objects.filter(tag="old").update(at=timezone.now() - timedelta(minutes=61))
    assert (stored().floor, named(stored())) == (old, [(None, "new", None)])


def test_the_floor_stands_in_for_the_oldest_when_there_are_too_many(api, cached):
    most = generations.MOST_INVALIDATIONS
    Invalidation.objects.bulk_create(
        Invalidation(service=cached, generation=n, tag=str(n)) for n in range(1, most + 1)
    )
    assert stored().floor == 0
    api.send("post", INVALIDATE, {"tag": "last"})
    settings = stored()
    assert (settings.floor, len(settings.invalidations)) == (1, most)


def test_the_page_invalidates_what_is_filled_in_and_everything_only_by_name(signed_in, routers):
    def submit(**fields):
        return signed_in.post(f"{PAGE}invalidate/", fields, follow=True).text

    assert "Nothing was changed. Give a tenant" in submit(tenant=" ", tag="", key="")
    assert "Give all 32 digits" in submit(key="0123")
    assert "Invalidated the entries with tag faq" in submit(tenant="", tag="faq", key="")
    assert stored().floor == 0
    assert "Invalidated all entries" in submit(everything="")
    assert routers[0].settings.floor > 0


def test_the_spec_reaches_the_routers(api, cached):
    section = {
        **{"match": "normalized", "ttl": "2h", "sampled_ttl": "1m", "consistency": "strong"},
        **{"similarity": 0.8, "max_entry": "2MiB", "memory": "32MiB", "shards": 2, "disk": 0},
        **{"redis_timeout_ms": 7, "sensitive_action": "mask", "sensitive_kinds": ["E-mail"]},
        **{"sensitive_patterns": [" x "], "sensitive_fields": ["pin"]},
    }
    assert api.send("patch", BOT, {"result_cache": section}).status_code == 200
    got = stored()
    assert (got.match, got.ttl_seconds, got.sampled_ttl_seconds) == ("normalized", 7200, 60)
    assert (got.strong, got.similarity, got.max_entry_bytes) == (True, 0.8, 2**21)
    assert (got.tiers.memory_bytes, got.tiers.disk_bytes, got.image_distance) == (2**25, 0, None)
    assert (len(got.tiers.redis_urls), got.tiers.redis_timeout_ms) == (2, 7)
    assert (got.sensitive.action, got.sensitive.kinds) == ("mask", ("email",))
    assert (got.sensitive.patterns, got.sensitive.fields) == ((" x ",), ("pin",))
