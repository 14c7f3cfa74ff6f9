import socket
import time
from pathlib import Path

import httpx2
import msgspec
import pytest

from router.client import RouterClient, RouterUnreachable
from router.config import TenantKey, key_digest
from router.routes import ROUTES
from tests.support.routers import CHAT, KEYS, Router, bearer, request

KEY = KEYS["acme"]
BODY = request(CHAT, "Hello")


@pytest.mark.parametrize(
    "headers",
    [
        {"Authorization": f"Bearer {KEY}"},
        {"Authorization": f"bearer {KEY}"},
        {"Authorization": KEY},
        {"x-api-key": KEY},
        {"Authorization": "Bearer unused", "x-api-key": KEY},
    ],
)
def test_a_key_is_taken_in_each_of_its_forms(router, headers):
    assert router.http.post(CHAT, json=BODY, headers=headers).status_code == 200


def test_every_route_but_health_refuses_a_missing_or_wrong_key(router):
    wrong = [{}, {"Authorization": "Bearer"}, {"x-api-key": KEY + "x"}]
    wrong += [{"Authorization": key_digest(KEY)}, {"x-api-key": "clé".encode()}]
    for url, others_key in ((router.url, router.config.secret), (router.admin_url, KEY)):
        for path in (*ROUTES, "/v1/models", "/state", "/snapshot", "/metrics", "/", "/health/"):
            for method in ("GET", "POST", "PUT"):
                for headers in (*wrong, {"Authorization": f"Bearer {others_key}"}):
                    reply = router.http.request(method, url + path, headers=headers)
                    assert reply.status_code == 401, (method, url, path, headers)
        assert router.http.get(f"{url}/health").status_code == 200


def test_a_revoked_key_is_refused_as_soon_as_the_push_returns(router):
    router.push(keys=tuple(key for key in router.snapshot.keys if key.tenant != "acme"))
    assert router.post(CHAT, BODY, "acme").status_code == 401
    assert router.post(CHAT, BODY, "zenith").status_code == 200


@pytest.mark.parametrize(("seconds_left", "status"), [(3600, 200), (-1, 401)])
def test_a_key_works_until_it_expires(router, seconds_left, status):
    key = TenantKey(digest=key_digest(KEY), tenant="acme", expires_at=time.time() + seconds_left)
    router.push(keys=(key,))
    assert router.post(CHAT, BODY).status_code == status


def test_the_security_group_judges_the_real_source_address(router):
    router.push(allowed_sources=("127.9.0.0/16",))
    assert router.post(CHAT, BODY, headers={"X-Forwarded-For": "127.9.0.1"}).status_code == 403
    assert router.http.get("/health").status_code == 200
    inside = httpx2.HTTPTransport(local_address="127.9.0.1")
    with httpx2.Client(transport=inside, trust_env=False) as http:
        assert http.post(router.url + CHAT, json=BODY, headers=bearer()).status_code == 200


@pytest.mark.parametrize(
    ("lines", "refusal"),
    [
        (["203.0.113.7"], None),
        (["203.0.113.7:51000"], None),
        (["[2001:db8::7]:51000"], None),
        (["::ffff:203.0.113.7"], None),
        (["198.51.100.1, 203.0.113.7, 10.1.0.9"], None),
        (["junk, " * 100 + "203.0.113.7"], None),
        (["203.0.113.7, 198.51.100.1"], "does not admit 198.51.100.1"),
        (["198.51.100.1", "10.1.0.9"], "does not admit 198.51.100.1"),
        (["203.0.113.7", "203.0.113.7", "198.51.100.1"], "does not admit 198.51.100.1"),
        (["203.0.113.7, unknown"], "does not give the caller's address"),
        (["203.0.113.7,"], "does not give the caller's address"),
        ([], "does not admit 127.0.0.1"),
    ],
)
def test_a_trusted_proxy_is_believed_as_far_as_the_first_stranger(router, lines, refusal):
    router.push(
        allowed_sources=("203.0.113.0/24", "2001:db8::/32", "10.0.0.0/8"),
        trusted_proxies=("127.0.0.1/32", "10.1.0.0/16"),
    )
    spellings = ("X-Forwarded-For", "x-forwarded-for", "X-Forwarded-For")
    headers = [*bearer().items(), *zip(spellings, lines, strict=False)]
    reply = router.http.get("/v1/models", headers=headers)
    assert reply.status_code == (403 if refusal else 200)
    assert not refusal or refusal in reply.text


def test_no_one_but_a_trusted_proxy_is_believed(router):
    router.push(allowed_sources=("203.0.113.0/24",), trusted_proxies=("10.1.0.0/16",))
    reply = router.post(CHAT, BODY, headers={"X-Forwarded-For": "203.0.113.7, 10.1.0.9"})
    assert "does not admit 127.0.0.1" in reply.text


def test_only_listed_routes_reach_a_pod(router):
    closed = ("/invocations", "/metrics", "/keepwarm/pod", "/standin/requests", "/v1/responses/r1")
    for path in (*closed, "/v1/chat/completions/batch", f"{CHAT}/%2e%2e/%2e%2e/metrics"):
        for method in ("GET", "POST"):
            reply = router.http.request(method, path, headers=bearer())
            assert (reply.status_code, "X-Keepwarm-Pod" in reply.headers) == (404, False), path
    assert router.http.get(CHAT, headers=bearer()).status_code == 405


def test_errors_come_in_the_callers_format(router):
    openai = router.http.post(CHAT, json=BODY).json()
    assert (set(openai), openai["error"]["type"]) == ({"error"}, "authentication_error")
    anthropic = router.http.post("/v1/messages", json=BODY).json()
    assert (anthropic["type"], anthropic["error"]["type"]) == ("error", "authentication_error")


def test_the_model_may_be_called_by_any_of_its_names(router):
    listed = router.http.get("/v1/models", headers=bearer()).json()["data"]
    assert [model["id"] for model in listed] == ["support-bot", "tests/tiny"]
    for model in listed:
        assert router.chat("Hello", model=model["id"]).json()["model"] == "support-bot"
    refused = router.post(CHAT, BODY | {"model": "other"})
    assert refused.status_code == 404
    assert "support-bot" in refused.json()["error"]["message"]


def test_an_older_or_broken_snapshot_changes_nothing(router):
    in_force = router.snapshot.version
    keyless = msgspec.structs.replace(router.snapshot, keys=(), version=in_force - 1)
    assert router.admin.push(keyless).snapshot_version == in_force
    for broken in ({"allowed_sources": ("everyone",)}, {"redis_url": "nowhere"}):
        with pytest.raises(RouterUnreachable, match="not valid"):
            router.admin.push(msgspec.structs.replace(keyless, version=in_force + 1, **broken))
    assert router.chat("Hello").status_code == 200


def test_the_client_says_when_its_secret_is_wrong(router):
    with pytest.raises(RouterUnreachable, match="401"):
        RouterClient(router.admin_url, "wrong").state()


def test_a_taken_port_ends_the_router_with_a_plain_message(tmp_path, pods, capfd):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert Router(tmp_path, [pods[0].config], port=port).launch().process.wait(30) == 1
    assert f"Cannot listen on 127.0.0.1:{port}" in capfd.readouterr().err


def test_a_router_without_a_snapshot_refuses_traffic_until_one_is_pushed(tmp_path, pods):
    router = Router(tmp_path, [pod.config for pod in pods])
    Path(router.config.snapshot_path).unlink()
    with router:
        assert router.post(CHAT, BODY).status_code == 503
        assert router.http.get("/health").status_code == 503
        assert "settings" in router.problems()
        router.push()
        assert router.chat("Hello").status_code == 200
