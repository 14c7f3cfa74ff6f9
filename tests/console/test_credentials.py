"""API tokens, endpoint keys and hub tokens, through pages and API."""

import errno
import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from console.models import ApiToken
from deployments import actions, hub_tokens, keys, snapshots
from deployments.errors import Refused
from deployments.home import Home
from deployments.models import HubToken, Workspace
from deployments.runtimes.local.runtime import LocalRuntime
from router.config import key_digest
from tests.support.places import ApiClient
from tests.support.stored import everything_stored

TOKENS = "/api/v1/tokens/"
KEYS_PAGE = "/workspaces/default/services/bot/keys/"
KEYS = f"/api/v1{KEYS_PAGE}"
SECRETS_PAGE = "/workspaces/default/secrets/"
HUB_TOKEN = f"/api/v1{SECRETS_PAGE}hub-token/"
SECRET = "hf_aVeryPrivateToken0123456789"


def holding(token):
    return Client(headers={"Authorization": f"Bearer {token}"})


def in_days(days):
    return (timezone.now() + timedelta(days=days)).replace(microsecond=0)


def test_a_token_is_shown_once_and_works_until_it_is_revoked(api):
    made = api.send("post", TOKENS, {"name": "pipeline"}).json()
    assert (made["name"], made["expires_at"]) == ("pipeline", None)
    assert holding(made["token"]).get(TOKENS).status_code == 200
    assert made["token"] not in api.get(TOKENS).text + str(everything_stored())
    assert api.delete(f"{TOKENS}{made['id']}/").status_code == 204
    assert holding(made["token"]).get(TOKENS).status_code == 401


def test_a_token_made_on_the_page_expires_when_it_says(signed_in):
    page = signed_in.post("/tokens/", {"name": "<b>laptop</b>", "expires_in": "7d"}).text
    token = re.search(r"kwt-[\w-]{40,}", page)[0]
    assert "&lt;b&gt;laptop" in page
    assert in_days(6) < ApiToken.objects.get().expires_at < in_days(8)
    assert holding(token).get(TOKENS).status_code == 200

    ApiToken.objects.update(expires_at=in_days(-1))
    assert "expired" in holding(token).get(TOKENS).json()["detail"]
    later = signed_in.get("/tokens/").text
    assert "Expired" in later
    assert token not in later


def test_a_token_that_expires_cannot_make_one_that_outlives_it(member):
    caller = holding(ApiToken.issue(member("developer"), "short", soon := in_days(1)))
    for wanted in (None, in_days(30)):
        caller.post(TOKENS, {"name": "x", "expires_at": wanted}, content_type="application/json")
    assert [token.expires_at for token in ApiToken.objects.all()] == [soon] * 3


def test_no_one_sees_or_revokes_the_tokens_of_another(api, signed_in):
    theirs = ApiToken.objects.get()
    assert signed_in.get(TOKENS).json()["results"] == []
    assert signed_in.delete(f"{TOKENS}{theirs.pk}/").status_code == 404
    assert signed_in.post(f"/tokens/{theirs.pk}/revoke/").status_code == 404
    assert api.get(TOKENS).status_code == 200


def test_the_tokens_of_a_deactivated_user_stop_working(member):
    api = ApiClient(user := member("developer"))
    user.is_active = False
    user.save()
    assert api.get(TOKENS).status_code == 401


def test_the_routers_are_told_a_keys_tenant_expiry_and_limit_but_not_the_key(service, api):
    wanted = {"tenant": "acme", "expires_at": (then := in_days(2)), "requests_per_minute": 30}
    made = api.send("post", KEYS, wanted).json()
    (told,) = snapshots.store(service).keys
    assert (told.digest, told.tenant) == (key_digest(made["key"]), "acme")
    assert (told.expires_at, told.requests_per_minute) == (then.timestamp(), 30)
    assert made["key"] not in api.get(KEYS).text + str(everything_stored())
    assert api.delete(f"{KEYS}{made['id']}/").status_code == 204
    assert snapshots.store(service).keys == ()


@pytest.mark.parametrize(
    "wrong",
    [
        {"tenant": "console:admin"},
        {"tennant": "acme"},
        {"expires_at": "2020-01-01T00:00:00Z"},
        {"expires_at": "soon"},
        {"requests_per_minute": 0},
        {"requests_per_minute": 10**12},
        {"requests_per_minute": True},
    ],
)
def test_a_bad_key_is_refused_by_field(service, api, wrong):
    reply = api.send("post", KEYS, wrong)
    assert (reply.status_code, list(reply.json())) == (400, list(wrong))
    assert not service.keys.exists()


def test_the_keys_page_keeps_what_was_typed_beside_its_error(service, signed_in):
    typed = {"tenant": "acme", "expires_in": "30d", "requests_per_minute": "lots"}
    page = signed_in.post(KEYS_PAGE, typed).text
    for kept in ('value="acme"', 'value="lots"', 'value="30d" selected', "Give a whole number"):
        assert kept in page
    assert not service.keys.exists()
    assert "60 a minute" in signed_in.post(KEYS_PAGE, typed | {"requests_per_minute": " 60"}).text


def test_a_key_does_not_look_revoked_while_the_routers_cannot_be_told(service, api, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    key, _ = keys.create_key(service, "acme")
    monkeypatch.setattr(LocalRuntime, "write_snapshot", full_disk)
    reply = api.delete(f"{KEYS}{key.pk}/")
    assert (reply.status_code, service.keys.count()) == (503, 1)
    assert "No space left" in reply.json()["detail"]


def test_a_hub_token_can_be_set_replaced_and_removed_but_never_read(workspace, signed_in):
    signed_in.post(SECRETS_PAGE, {"token": "\ufeffhf_theFirstToken\r\n"})
    assert hub_tokens.token_of(workspace) == "hf_theFirstToken"
    reply = signed_in.put(HUB_TOKEN, {"token": SECRET}, content_type="application/json")
    assert (reply.json()["is_set"], reply.json()["set_by"]) == (True, "admin")
    assert hub_tokens.token_of(workspace) == SECRET
    shown = reply.text + signed_in.get(HUB_TOKEN).text + signed_in.get(SECRETS_PAGE).text
    assert SECRET[3:12] not in shown + str(everything_stored())
    assert signed_in.delete(HUB_TOKEN).status_code == 204
    assert hub_tokens.token_of(workspace) is None


def test_a_badly_pasted_hub_token_is_not_echoed_and_the_former_one_stays(workspace, signed_in):
    hub_tokens.set_token(workspace, "hf_theFirstToken")
    page = signed_in.post(SECRETS_PAGE, {"token": f"Bearer {SECRET}"}).text
    assert "Paste the token alone" in page
    assert SECRET not in page
    assert hub_tokens.token_of(workspace) == "hf_theFirstToken"


def test_a_database_taken_to_another_home_gives_up_no_hub_token(
    workspace, signed_in, settings, tmp_path
):
    hub_tokens.set_token(workspace, SECRET)
    settings.HOME = Home.open(tmp_path / "another")
    assert hub_tokens.token_of(workspace) is None
    assert HubToken.objects.exists()
    assert "Paste it again" in signed_in.get(SECRETS_PAGE).text


@pytest.fixture
def private_model(hub, monkeypatch):
    monkeypatch.delenv("HF_TOKEN", raising=False)
    hub.publish("acme/private")
    hub.private["acme/private"] = SECRET
    return {"name": "bot", "model": "acme/private"}


def test_a_private_model_is_found_only_by_the_workspace_that_has_its_token(
    workspace, private_model
):
    other = Workspace.objects.create(name="other", region=workspace.region)
    hub_tokens.set_token(workspace, SECRET)
    assert actions.deploy(workspace, private_model).model.id == "acme/private"
    with pytest.raises(Refused, match="workspace's Secrets"):
        actions.deploy(other, private_model)


def test_the_consoles_own_hub_token_serves_until_the_workspace_has_one(
    workspace, private_model, monkeypatch
):
    monkeypatch.setenv("HF_TOKEN", SECRET)
    assert actions.deploy(workspace, private_model).model.id == "acme/private"
    hub_tokens.set_token(workspace, "hf_ofAnotherAccount")
    with pytest.raises(Refused, match="no model acme/private"):
        actions.deploy(workspace, private_model | {"name": "second"})
