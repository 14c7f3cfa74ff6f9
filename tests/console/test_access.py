"""Every route, found in the URL table, with every method and as each kind of caller."""

import json
import re

import pytest
from django.test import Client
from django.urls import get_resolver, resolve

from console.api.urls import unknown_route
from console.pages import service_actions
from tests.console.permissions import (
    ADMIN,
    ADMINISTRATOR,
    ANYONE,
    DEVELOPER,
    LEAST,
    SIGNED_IN,
    VIEWER,
)
from tests.console.world import undone, url_for
from tests.support.places import ApiClient
from tests.support.stored import everything_stored

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
CALLERS = {
    **{"anonymous": ANYONE, "outsider": SIGNED_IN, "viewer": VIEWER},
    **{"developer": DEVELOPER, "admin": ADMIN, "root": ADMINISTRATOR},
}


def routes(patterns=None, prefix="/"):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        if hasattr(entry, "url_patterns"):
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))
        elif entry.callback is not unknown_route:
            yield entry.name, prefix + str(entry.pattern)


def addresses(user):
    for name, route in routes():
        for action in service_actions._ACTIONS if name == "act" else [None]:
            url = url_for(route, user, action=action)
            assert resolve(url).url_name == name, f"Another route answers for {url}."
            yield name, url


def is_api(url):
    return url.startswith("/api/") and url != "/api/v1/docs/"


def caller_of(world, name):
    """Pages get a session and the API a token."""
    browser = Client()
    if name != "anonymous":
        browser.force_login(world.users[name])
    cookies = {key: morsel.value for key, morsel in browser.cookies.items()}
    token = {"Authorization": f"Bearer {world.tokens[name]}"} if name in world.tokens else {}

    def call(method, url):
        client, body = Client(), world.body(url, method)
        if is_api(url):
            reply = client.generic(method, url, json.dumps(body), "application/json", headers=token)
        else:
            client.cookies.load(cookies)
            reply = client.post(url, body) if method == "POST" else client.generic(method, url)
        reply.getvalue()
        is_sent_away = reply.get("Location", "").startswith("/sign-in/?next=")
        return 401 if is_sent_away else reply.status_code

    return call


def refusal(caller, url):
    if caller == "anonymous":
        return 401
    is_hidden = re.match(r"(/api/v1)?/(workspaces|regions|catalogue|templates)/.", url)
    return 404 if caller == "outsider" and is_hidden else 403


def test_the_table_names_every_route_and_no_other():
    names = [name for name, _ in routes()]
    assert len(names) == len(set(names))
    assert set(names) == set(LEAST)


@pytest.mark.parametrize("caller", CALLERS)
def test_each_caller_may_do_just_what_the_table_says_and_a_refusal_changes_nothing(world, caller):
    call, faults = caller_of(world, caller), []
    before = everything_stored()
    for name, url in addresses("root" if caller == "anonymous" else caller):
        for method, least in LEAST[name].items():
            with undone():
                status = call(method, url)
                if CALLERS[caller] >= least:
                    is_right = status < 400
                else:
                    is_right = status == refusal(caller, url) and everything_stored() == before
            if not is_right:
                faults.append((method, url, status))
    assert faults == []


def test_no_route_has_a_method_that_the_table_lacks(world):
    call = caller_of(world, "root")
    answering = [
        (method, url)
        for name, url in addresses("root")
        for method in (*METHODS, "OPTIONS")
        if method not in LEAST[name] and call(method, url) != 405
    ]
    assert answering == []


def test_an_outsiders_lists_are_empty(world):
    client = ApiClient(world.users["outsider"])
    for kind in ("workspaces", "regions", "catalogue", "templates"):
        assert client.get(f"/api/v1/{kind}/").json()["results"] == []
    assert "bot" not in client.get("/api/v1/metrics/prometheus/").text
    client.force_login(world.users["outsider"])
    assert "/workspaces/default/" not in client.get("/").text


def test_a_role_in_one_workspace_reaches_nothing_in_another(world):
    world.service.workspace.memberships.filter(user=world.users["admin"]).delete()
    call = caller_of(world, "admin")
    statuses = {
        call(method, url.replace("/workspaces/default/", f"/workspaces/{workspace}/"))
        for name, url in addresses("admin")
        if "/services/bot/" in url
        for method in LEAST[name]
        for workspace in ("default", "spare")
    }
    assert statuses == {404}


def test_a_wrong_token_is_not_saved_by_a_session(world):
    client = Client(headers={"Authorization": "Bearer kwt-wrong"})
    client.force_login(world.users["root"])
    assert client.get("/api/v1/workspaces/").status_code == 401


def test_a_draft_belongs_to_whoever_began_it(world):
    url = url_for(dict(routes())["wizard"], "developer")
    assert caller_of(world, "admin")("GET", url) == 404


def test_a_page_of_another_site_cannot_act_for_someone_signed_in(world):
    client = Client(enforce_csrf_checks=True)
    client.force_login(world.users["root"])
    statuses = {
        client.generic(method, url).status_code
        for name, url in addresses("root")
        for method in LEAST[name].keys() - {"GET"}
    }
    assert statuses == {403}
