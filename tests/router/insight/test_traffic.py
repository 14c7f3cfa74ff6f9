from types import SimpleNamespace

import msgspec

from router.config import TenantKey, key_digest
from router.insight.analyst import Analyst
from router.insight.config import MOST_TENANTS, OTHER_TENANTS
from router.insight.meter import Meter
from tests.standin.model import BLOCK
from tests.support.results import Cached, is_hit, question
from tests.support.routers import CHAT, KEYS, expected_tokens, fresh_text, request
from tests.support.waiting import wait_for


def by_tenant(router):
    return {each.tenant: each for each in router.admin.traffic().tenants}


def first_tokens(router):
    report = router.admin.traffic()
    return sum(report.first_token_hit.counts), sum(report.first_token_miss.counts)


def test_each_tenants_requests_are_counted_by_how_they_ended(service):
    (pod,) = service.pods("a")
    limited = TenantKey(digest=key_digest(KEYS["zenith"]), tenant="zenith", requests_per_minute=1)
    acme = TenantKey(digest=key_digest(KEYS["acme"]), tenant="acme")
    router, body = service.router([pod], keys=(acme, limited)), request(CHAT, "Hello")

    assert [router.post(CHAT, body, "zenith").status_code for _ in range(2)] == [200, 429]
    assert router.http.post(CHAT, json=body).status_code == 401
    assert router.post(CHAT, body | {"model": "other"}).status_code == 404
    pod.set(cut_after_events=1)
    assert "error" in router.post(CHAT, body | {"stream": True}).text
    pod.set(status=500)
    assert router.post(CHAT, body).status_code == 502

    counts = {name: (t.requests, t.errors, t.refused) for name, t in by_tenant(router).items()}
    assert counts == {"acme": (3, 2, 0), "zenith": (2, 0, 1)}


def test_tokens_are_counted_as_foreseen_and_only_if_the_pod_took_them(service):
    pods = service.pods("a")
    router, text = service.router(pods), fresh_text(1000)
    replies = [router.chat(text)]
    wait_for(lambda: router.pod("a").host_blocks == 7)
    replies += [router.chat(text), router.chat(text, "zenith")]
    assert router.post(CHAT, request(CHAT, text, 10**6)).status_code == 400

    report, tenants = router.admin.traffic(), by_tenant(router)
    tokens = replies[0].json()["usage"]["prompt_tokens"]
    assert (tenants["acme"].prompt_tokens, tenants["acme"].cached_tokens) == (2 * tokens, 7 * BLOCK)
    assert (tenants["zenith"].prompt_tokens, tenants["zenith"].cached_tokens) == (tokens, 0)
    assert sum(msgspec.structs.astuple(report.causes)) == pods[0].client.counters().computed
    assert sum(report.tokens_by_capacity) == 3 * tokens
    assert report.saved_seconds > 0


def test_a_first_token_is_counted_only_where_there_is_a_sign_of_it(service):
    (pod,) = service.pods("a")
    router, text = service.router([pod]), fresh_text(1000)
    router.chat(text, stream=True)
    assert first_tokens(router) == (0, 1)
    wait_for(lambda: router.pod("a").device_blocks == 7)
    assert expected_tokens(router.chat(text, stream=True)) == 7 * BLOCK
    router.chat(text)  # not streamed, and with no new block to show in the index
    assert first_tokens(router) == (1, 1)

    pod.set(seconds_per_token=600)
    with router.connect(CHAT, request(CHAT, fresh_text(1000))):
        wait_for(lambda: first_tokens(router) == (1, 2))
    assert router.admin.traffic().first_token_miss.seconds > 0


def test_a_result_cache_hit_is_a_request_with_no_tokens(service):
    (pod,) = service.pods("a")
    cached, body = Cached([service.router([pod])], pod), question("1234")
    tokens = cached.ask(body).json()["usage"]["prompt_tokens"]
    assert all(is_hit(cached.ask(body)) for _ in range(2))
    pod.set(cut_after_events=1)
    assert "error" in cached.ask(question("5678", stream=True)).text

    acme = by_tenant(cached.router)["acme"]
    assert (acme.requests, acme.errors) == (4, 1)
    assert acme.prompt_tokens == len(pod.requests()) * tokens == 2 * tokens


def test_a_restarted_replica_reports_under_another_incarnation(service):
    router = service.router(service.pods("a"))
    router.chat("Hello")
    before = router.admin.traffic()
    router.kill()
    after = router.launch().wait().admin.traffic()
    assert after.incarnation != before.incarnation
    assert (len(before.tenants), len(after.tenants)) == (1, 0)


async def test_tenants_beyond_the_limit_are_counted_together():
    meter = Meter(Analyst(lambda: 0))

    async def answer(exchange):
        pass

    for number in [*range(MOST_TENANTS + 50), 0]:
        await meter.counting(answer)(SimpleNamespace(tenant=f"t{number}", status=200, broken=False))
    requests = {each.tenant: each.requests for each in (await meter.report(0)).tenants}
    assert (len(requests), requests["t0"], requests[OTHER_TENANTS]) == (MOST_TENANTS + 1, 2, 50)
