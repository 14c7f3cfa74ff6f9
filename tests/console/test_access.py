"""Every route, found from the URL table, as each kind of caller."""

import re

import pytest
from django.test import Client
from django.urls import get_resolver

from console.models import Draft
from deployments import allocation, keys
from deployments.models import Role, Service
from tests.support.places import ApiClient

OPEN = {"/sign-in/", "/healthz", "/api/v1/"}
METHODS = ("get", "post", "patch", "delete")


def routes(patterns=None, prefix="/"):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        if hasattr(entry, "url_patterns"):
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern)


@pytest.fixture
def urls(service):
    def of(user, under=""):
        values = {
            **dict.fromkeys(("workspace", "vpc"), "default"),
            **dict.fromkeys(("pk", "key_id", "token_id"), key.pk),
            **{"region": "local", "name": "bot", "pod": pod.name, "action": "delete"},
            "slug": "review",
            "draft_id": Draft.objects.create(user=user, workspace=service.workspace).pk,
        }
        wanted = [route for route in routes() if under in route and route not in OPEN]
        assert len(wanted) > 20
        return [re.sub(r"<\w+:(\w+)>", lambda part: str(values[part[1]]), url) for url in wanted]

    key, _ = keys.create_key(service, "acme")
    pod = allocation.add_pod(service, Role.INFERENCE)
    yield of
    assert Service.objects.get().generation == 1
    assert service.keys.count() == 1


def caller(user):
    client = ApiClient(user)
    client.force_login(user)
    return client


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer kwt-wrong"}])
def test_without_signing_in_nothing_answers(urls, member, headers):
    client = Client(headers=headers)
    for url in urls(member("developer")):
        for method in METHODS:
            reply = getattr(client, method)(url)
            assert reply.status_code == 401 or reply.url.startswith("/sign-in/"), (method, url)


def test_an_outsider_is_told_that_the_workspace_does_not_exist(urls, member):
    outsider = member("outsider")
    client = caller(outsider)
    for url in urls(outsider, under="<slug:workspace>"):
        statuses = {getattr(client, method)(url).status_code for method in METHODS}
        assert statuses - {405} == {404}, url
    assert client.get("/api/v1/workspaces/").json()["results"] == []
    assert "You are in no workspace" in client.get("/").text


def test_a_viewer_sees_a_service_and_changes_nothing(urls, member):
    viewer = member("viewer")
    client = caller(viewer)
    for url in urls(viewer, under="<slug:workspace>"):
        for method in METHODS[1:]:
            assert getattr(client, method)(url).status_code in (403, 405), (method, url)
        if "/services/" in url and "edit" not in url and "semantic-hits" not in url:
            assert client.get(url).status_code in (200, 405), url


def test_a_draft_belongs_to_whoever_began_it(workspace, member):
    url = caller(member("developer")).get("/workspaces/default/deploy/llm/").url
    assert caller(member("admin")).get(url).status_code == 404


def test_a_page_of_another_site_cannot_act_for_someone_signed_in(service, member):
    client = Client(enforce_csrf_checks=True)
    client.force_login(member("developer"))
    assert client.post("/workspaces/default/services/bot/stop/").status_code == 403
    assert client.post("/api/v1/workspaces/default/services/bot/stop/").status_code == 403


def test_a_token_stops_working_once_revoked(member):
    user = member("developer")
    api = ApiClient(user)
    assert api.get("/api/v1/workspaces/").status_code == 200
    caller(user).post(f"/tokens/{user.api_tokens.first().pk}/revoke/")
    assert api.get("/api/v1/workspaces/").status_code == 401
