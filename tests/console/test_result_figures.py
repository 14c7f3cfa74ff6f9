import io

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from prometheus_client.parser import text_string_to_metric_families

from deployments import allocation
from deployments.history import collecting
from deployments.models import Role
from router.results.config import Adjustment, Counts
from tests.console.replicas import KEY, entry, histogram, semantic_hit, space
from tests.support.places import ApiClient

BOT = "/api/v1/workspaces/default/services/bot/"
PAGE = "/workspaces/default/services/bot/result-cache/"
HOSTILE = '"><script>alert(1)</script>'


def metrics(api):
    return api.get(f"{BOT}metrics/").json()["result_cache"]


@pytest.fixture
def busy(routers):
    routers[0].reports(
        tenants={"acme": Counts(memory=4, redis=2, missed=1, bypassed=9, prompt_tokens_saved=70)},
        lookups={"memory": histogram(5, 2, seconds=0.25)},
        spaces=[space("redis", "shard-1"), space("memory", "first")],
    )
    routers[1].reports(
        tenants={"acme": Counts(shared=1, answer_tokens_saved=30), "b": Counts(disk=1, missed=1)},
        lookups={"memory": histogram(1, 0, 2, seconds=0.5)},
        spaces=[space("memory", "second"), space("redis", "shard-1")],
    )


def test_the_metrics_add_up_the_replicas_and_count_shared_space_once(api, model, busy):
    metrics(api)
    shown = metrics(api)
    assert (shown["hits"], shown["hit_rate"], shown["bypassed"]) == (8, 0.8, 9)
    assert {t: counts["hit_rate"] for t, counts in shown["tenants"].items()} == {
        "acme": 7 / 8,
        "b": 0.5,
    }
    assert shown["models"][model]["answer_tokens_saved"] == 30
    buckets = shown["lookup_times"]["memory"]["buckets"]
    assert [bucket["count"] for bucket in buckets[:4]] == [6, 2, 2, 0]
    assert [each["node"] for each in shown["space"]] == ["first", "second", "shard-1"]


def test_prometheus_reads_the_same_figures(api, model, busy):
    reply = api.get(f"{BOT}metrics/prometheus/", headers={"Accept": "text/plain;version=0.0.4"})
    assert reply["Content-Type"].startswith("text/plain")
    samples = [s for family in text_string_to_metric_families(reply.text) for s in family.samples]

    def value(name, **labels):
        wanted = (
            {"workspace": "default", "service": "bot"} | labels,
            f"keepwarm_result_cache_{name}",
        )
        (found,) = (sample.value for sample in samples if (sample.labels, sample.name) == wanted)
        return found

    assert value("hits_total", model=model, tenant="acme", tier="redis") == 2
    assert value("misses_total", model=model, tenant="b") == 1
    assert value("saved_tokens_total", model=model, tenant="acme", kind="prompt") == 70
    assert value("lookup_seconds_bucket", tier="memory", le="0.0001") == 8
    assert value("lookup_seconds_count", tier="memory") == 10
    assert value("lookup_seconds_sum", tier="memory") == 0.75
    assert value("used_bytes", tier="redis", node="shard-1") == 2**20


def test_counts_go_on_across_a_restart_and_an_earlier_reading_adds_nothing(api, routers):
    for incarnation, hits, total in [
        ("a", 5, 5),
        ("a", 7, 7),
        ("a", 6, 7),
        ("b", 2, 9),
        ("b", 9, 16),
    ]:
        routers[0].reports(
            incarnation=incarnation,
            tenants={"acme": Counts(memory=hits)},
            lookups={"memory": histogram(hits)},
        )
        shown = metrics(api)
        assert shown["hits"] == shown["lookup_times"]["memory"]["count"] == total


def test_a_reading_from_before_a_restart_that_arrives_late_is_not_counted_twice(
    api, cached, routers, monkeypatch
):
    routers[0].reports(tenants={"acme": Counts(memory=100)})
    metrics(api)
    routers[0].reports(tenants={"acme": Counts(memory=101)})
    record = collecting._record

    def overtaken(*late):
        monkeypatch.setattr(collecting, "_record", record)
        routers[0].reports(incarnation="b", tenants={"acme": Counts(memory=1)})
        collecting.collect_from(routers[0].pod)
        record(*late)

    monkeypatch.setattr(collecting, "_record", overtaken)
    collecting.collect(cached)
    assert metrics(api)["hits"] == 101


def test_an_idle_service_writes_nothing(cached, routers, busy):
    collecting.collect(cached)
    routers[0].report.spaces.append(space("disk", "changes by itself"))
    with CaptureQueriesContext(connection) as queries:
        collecting.collect(cached)
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


def test_each_adjustment_becomes_one_event(cached, routers, signed_in):
    grew, shrank = Adjustment(number=1, message="It grew."), Adjustment(number=2, message="Less.")
    for incarnation, made in [("a", [grew]), ("a", [grew, shrank]), ("a", [shrank]), ("b", [grew])]:
        routers[0].reports(incarnation=incarnation, adjustments=made)
        collecting.collect(cached)
    noted = [event.message.partition(": ")[2] for event in collecting.tuning_events(cached)]
    assert noted == ["It grew.", "Less.", "It grew."]
    assert "Less." in signed_in.get(PAGE).text


def test_entries_are_merged_over_the_replicas(api, routers):
    routers[0].entries = [entry(hits=2), entry(key="f" * 32, used_at=1.5e9)]
    routers[1].entries = [entry(tier="memory", hits=5, used_at=1.6e9)]
    listed = api.get(f"{BOT}result-cache/entries/?tenant=acme&tag=faq&key=01AB").json()["results"]
    assert [(each["key"], each["tier"], each["hits"]) for each in listed] == [
        (KEY, "memory", 5),
        ("f" * 32, "disk", 0),
    ]
    assert listed[0]["stored_at"] == "2001-09-09T01:46:40Z"
    (asked,) = routers[0].queries
    assert (asked.tenant, asked.tag, asked.key) == ("acme", "faq", "01ab")

    routers[0].is_down = True
    assert api.get(f"{BOT}result-cache/entries/").json()["unanswered"] == [routers[0].name]
    for query in ("tennant=acme", "key=xyz", "tenant="):
        assert api.get(f"{BOT}result-cache/entries/?{query}").status_code == 400


@pytest.fixture
def semantic(cached, routers):
    # Set in the stored spec alone, since no embedder is needed.
    cached.spec_document["result_cache"]["match"] = "semantic"
    cached.save()
    routers[0].reports(tenants={"acme": Counts(memory=1)}, semantic_hits=[semantic_hit()])
    routers[1].reports(semantic_hits=[semantic_hit(), semantic_hit(at=2e9, asked=HOSTILE)])


def test_semantic_hits_are_read_live_and_never_stored(api, semantic):
    assert metrics(api)["hits"] == 1
    hits = api.get(f"{BOT}result-cache/semantic-hits/").json()["results"]
    assert [hit["asked"] for hit in hits] == [HOSTILE, "今日天气如何"]
    call_command("dumpdata", stdout=(dump := io.StringIO()))
    assert "deployments.reading" in dump.getvalue()
    assert "天气" not in dump.getvalue()


def test_a_viewer_sees_no_prompt(client, member, semantic):
    viewer, live = member("viewer"), {"HX-Request": "true"}
    assert ApiClient(viewer).get(f"{BOT}result-cache/semantic-hits/").status_code == 403
    client.force_login(viewer)
    page = client.get(PAGE, headers=live).text
    assert "a viewer may not see" in page
    assert "天气" not in page
    assert "Invalidate" not in page

    client.force_login(member("developer"))
    page = client.get(PAGE, headers=live).text
    assert "今日天气如何" in page
    assert "0.934" in page
    assert HOSTILE not in page


def test_the_tab_and_the_dashboard_show_the_figures(signed_in, model, busy):
    for url in (PAGE, "/workspaces/default/dashboard/"):
        page = signed_in.get(url).text
        for name, text in {"result-hit-rate": "80.0%", "share-redis": "20.0%"}.items():
            assert f'id="{name}">{text}<' in page
        assert 'id="tokens-saved">100<' in page
    assert model in page


def test_entries_are_listed_when_the_page_loads_and_stay_text(signed_in, routers):
    routers[0].entries = [entry(tags=(HOSTILE,), route=HOSTILE)]
    page = signed_in.get(PAGE, {"tenant": HOSTILE, "tag": "", "key": ""}).text
    assert KEY in page
    assert HOSTILE not in page
    signed_in.get(PAGE, headers={"HX-Request": "true"})
    assert [query.tenant for query in routers[0].queries] == [HOSTILE]
    assert "hexadecimal digits" in signed_in.get(PAGE, {"key": "xyz"}).text


def test_with_the_cache_off_the_tab_leads_to_its_step_of_the_wizard(signed_in, api, service):
    assert "edit/?step=results" in signed_in.get(PAGE).text
    page = signed_in.get("/workspaces/default/services/bot/edit/?step=results", follow=True)
    assert page.context["step"].slug == "results"
    assert metrics(api)["hit_rate"] is None


def test_both_kinds_of_redis_have_the_role_redis(api, cached):
    for role in (Role.REDIS, Role.RESULTS, Role.ROUTER):
        allocation.add_pod(cached, role)
    roles = {(pod["role"], pod["cache"]) for pod in api.get(BOT).json()["pods"]}
    assert roles == {("redis", "context"), ("redis", "result"), ("router", None)}
