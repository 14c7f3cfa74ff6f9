import pytest


@pytest.fixture(autouse=True)
def behind_tls(settings):
    settings.SECURE_SSL_REDIRECT, settings.SECURE_SSL_HOST = True, "keepwarm.example"
    settings.SECURE_PROXY_SSL_HEADER = "HTTP_X_FORWARDED_PROTO", "https"


def test_a_page_is_sent_to_https_only_if_the_proxy_says_that_it_was_plain(client):
    assert client.get("/healthz").status_code == 200
    assert client.get("/healthz", headers={"X-Forwarded-Proto": "https"}).status_code == 200
    plain = client.get("/healthz", headers={"X-Forwarded-Proto": "http"})
    assert plain["Location"] == "https://keepwarm.example/healthz"


def test_the_api_still_answers_this_machine_in_plain_http(api, workspace):
    reply = api.get("/api/v1/workspaces/default/services/")
    assert (reply.status_code, reply.wsgi_request.scheme) == (200, "http")
