"""Revisions, rollback and clone, and what every action leaves in the audit log."""

from deployments import revisions
from deployments.models import Service
from deployments.models.audit import AuditEntry
from deployments.weights import lookup

SERVICES = "/api/v1/workspaces/default/services/"
BOT = f"{SERVICES}bot/"


def test_each_edit_is_a_revision_with_its_author_and_diff(api, service):
    api.send("patch", BOT, {"replicas": 2, "engine": {"max_model_len": 1024}})
    api.send("patch", BOT, {"replicas": 2})
    api.send("post", f"{BOT}restart/")

    edit, first = api.get(f"{BOT}revisions/").json()["results"]
    assert (edit["number"], edit["summary"], first["summary"]) == (2, "Edited", "Deployed")
    assert "developer" in edit["author"]
    assert edit["changes"] == [
        {"path": "replicas", "before": 1, "after": 2},
        {"path": "engine.max_model_len", "before": None, "after": 1024},
    ]
    assert api.get(f"{BOT}revisions/1/").json()["spec"] == service.spec_document


def test_a_rollback_returns_to_the_pinned_commit_without_the_hub(api, hub):
    pinned = hub.publish("acme/chat")
    original = api.send("post", SERVICES, {"name": "bot", "model": "acme/chat"}).json()["spec"]
    hub.publish("acme/chat")
    lookup._on_hub.cache_clear()
    assert api.send("patch", BOT, {"revision": "main"}).json()["spec"]["revision"] != pinned
    hub.heads.clear()

    dry = api.send("post", f"{BOT}revisions/1/rollback/?dry_run=true").json()
    assert (dry["changes"][0]["after"], dry["service"]["revision"]) == (pinned, 2)
    shown = api.send("post", f"{BOT}revisions/1/rollback/").json()["service"]
    assert (shown["spec"], shown["revision"], shown["status"]) == (original, 3, "Updating")
    assert Service.objects.get().model.revision == pinned
    assert api.get(f"{BOT}revisions/3/").json()["summary"] == "Rolled back to revision 1"
    assert api.send("post", f"{BOT}revisions/1/rollback/").json()["effect"] == "none"


def test_a_rollback_to_a_place_that_is_gone_is_refused(api, signed_in, service):
    group = service.security_group.vpc.security_groups.create(name="office")
    for name in ("office", "default"):
        api.send("patch", BOT, {"network": {"security_group": name}})
    group.delete()
    assert api.send("post", f"{BOT}revisions/2/rollback/").status_code == 400
    page = signed_in.get("/workspaces/default/services/bot/revisions/2/").text
    assert "Choose from: default" in page
    assert "Roll back to" not in page


def test_only_the_latest_revisions_are_kept(api, service, monkeypatch):
    monkeypatch.setattr(revisions, "KEPT_REVISIONS", 3)
    for retries in (3, 4, 5, 0):
        api.send("patch", BOT, {"router": {"max_retries": retries}})
    assert [each["number"] for each in api.get(f"{BOT}revisions/").json()["results"]] == [5, 4, 3]
    for number in (1, 10**30):
        assert api.send("post", f"{BOT}revisions/{number}/rollback/").status_code == 404


def test_a_clone_has_the_same_spec_and_commit_and_its_own_endpoint_and_keys(api, hub):
    hub.publish("acme/chat")
    spec = {"name": "bot", "model": "acme/chat", "router": {"max_retries": 0}}
    original = api.send("post", SERVICES, spec).json()
    api.send("post", f"{BOT}keys/")
    hub.publish("acme/chat")
    lookup._on_hub.cache_clear()

    copy = api.send("post", f"{BOT}clone/", {"name": "twin"}).json()
    assert copy["spec"] == original["spec"] | {"name": "twin"}
    assert copy["endpoint"] != original["endpoint"]
    assert api.get(f"{SERVICES}twin/keys/").json()["results"] == []
    for body in ({"name": "twin"}, {"name": "Not a name"}, {}, {"name": "a", "replicas": 2}):
        assert api.send("post", f"{BOT}clone/", body).status_code == 400


def test_every_action_is_in_the_audit_log_and_no_refused_one_is(api, model):
    spec = {"name": "bot", "model": model}
    api.send("post", SERVICES, spec)
    for patch in ({"replicas": 60}, {"replicas": 2}, {"router": {"max_retries": 0}}):
        api.send("patch", BOT, patch)
    api.send("post", "/api/v1/workspaces/default/import/", spec | {"router": {"max_retries": 1}})
    for path in ("revisions/1/rollback", "restart", "stop", "restart", "start"):
        api.send("post", f"{BOT}{path}/")
    api.send("post", f"{BOT}clone/", {"name": "twin"})
    api.delete(BOT)

    entries = AuditEntry.objects.filter(action__startswith="service.").order_by("pk")
    assert [entry.action.removeprefix("service.") for entry in entries] == [
        *("deploy", "scale", "update", "import", "rollback"),
        *("restart", "stop", "start", "clone", "delete"),
    ]
    assert all("developer" in entry.actor and entry.workspace for entry in entries)
    assert "replicas from 1 to 2" in entries[1].detail
